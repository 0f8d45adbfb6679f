"""What `resume` and the wizard say about a held lock, and about the objects that the state lacks."""

from collections.abc import Iterator, Sequence

from tfmend.failures.kinds import Leftover
from tfmend.read.address import Address
from tfmend.recover.adoption.results import Caution, Conclusion, Result
from tfmend.recover.planning.choices import Blocker, Choices, without_values
from tfmend.recover.planning.operations import RunContext
from tfmend.report import typed
from tfmend.report.leftovers import describe
from tfmend.report.lines import Line, aside, paragraph
from tfmend.text import plural, shorten, some_of

UNLOCK_QUESTION = "Is the run that holds the lock dead? Release the lock?"

_HEADINGS = {
    Result.CREATED_BY_THE_RUN: "The log shows that the run created these",
    Result.ALREADY_EXISTS: 'Creating these failed with "already exists". Check that no other state or team owns them',
    Result.FOUND: "These exist, with the planned values. Check that no other state or team owns them",
    Result.SEVERAL_MATCHES: "More than one object or instance matches, and tfmend never chooses between them",
    Result.OTHER_VALUES: "Something like these exists, with other values than were planned",
    Result.WOULD_BE_REPLACED: "These exist, but a plan would replace them once they were imported",
    Result.ADDRESS_IS_TAKEN: "These replacements made a new object, and the state still has the old one at its address",
    Result.HELD_ELSEWHERE: "The state has these objects at another address. Add a `moved` block, or change the name",
    Result.COULD_NOT_LOOK: "These may exist, and tfmend could not look for them",
}
_CAUTIONS = {
    Caution.SKIPS_A_PROVISIONER: "An import does not run its provisioner.",
    Caution.SKIPS_AN_ACTION: "An import does not run its create actions.",
    Caution.GETS_A_NEW_SECRET: "It is updated with a secret or random value that has to be made anew.",
}


def what_was_found(lock: Leftover | None, conclusions: Sequence[Conclusion]) -> Iterator[Line]:
    """The lock, and every object in question. The list is never cut short, since a yes covers only what was seen."""
    yield Line()
    if lock:
        yield paragraph(describe(lock), style="bold")
    if certain := [item.address for item in conclusions if item.to_import and not item.needs_a_yes]:
        lacking = f"The state lacks {plural(len(certain), 'object')} that the log shows created: {some_of(certain)}."
        yield paragraph(f"{lacking} The new plan imports {'it' if len(certain) == 1 else 'them'}.")
    for result, heading in _HEADINGS.items():
        listed = [item for item in conclusions if item.result is result and (item.needs_a_yes or not item.to_import)]
        if listed:
            verb = "To import" if listed[0].to_import else "Cannot import"
            yield Line(f"{heading}:", hang="  ", tag=f"{verb}:", tag_style="bold yellow")
        for item in listed:
            ids = some_of([shorten(id_, 200) for id_ in item.ids], 10) if item.ids else ""
            yield Line(f"{item.address}  ({ids})" if ids else str(item.address), "cyan", "  ")
            if item.attributes:
                yield paragraph(f"It differs in {some_of(item.attributes, 8)}.", "    ")
            yield from (paragraph(_CAUTIONS[caution], "    ") for caution in item.cautions)


def adopt_question(count: int) -> str:
    return f'Import the {plural(count, "object")} under "To import"? You see the plan first.'


def create_question(count: int) -> str:
    return f'Create the {plural(count, "object")} under "Cannot import" anew, at the risk of a duplicate?'


def keep_question(address: Address) -> str:
    return f"The create of {address} only timed out. Is it healthy by now? Keep it, and do not replace it?"


def how_to_go_on(
    place: RunContext, choices: Choices, lock: Leftover | None, code: str, has_stops: bool, is_unattended: bool
) -> Iterator[Line]:
    """The command that says yes to all that `what_was_found` listed."""
    yield Line()
    if choices.adopt and code and choices.adopt != code:
        yield paragraph("The code that you gave is for another list than this one.", style="yellow")
    if choices.unlock and lock and choices.unlock != lock.handle:
        yield paragraph("The id that you gave is not that of this lock.", style="yellow")
    if has_stops:
        yield paragraph(
            'Look for the objects under "Cannot import". For each one that is there, write an import block or delete '
            "it. To have the rest created, add --handled orphans to the command below."
        )
    if lock and not lock.handle:
        yield paragraph("tfmend cannot release this lock. Wait for its holder to end, or release it in the backend.")
    flags = [
        *(["--auto-approve"] if is_unattended else ()),
        *choices.address_flags(),
        *(("--handled", "orphans") if Blocker.ORPHANS in choices.handled else ()),
        *(("--unlock", lock.handle) if lock and lock.handle else ()),
        *(("--adopt", code) if code else ()),
    ]
    arguments = [word for word in without_values(choices.plan_arguments) if word != "-input=false"]
    conditions = [*(["the lock's holder is dead"] if lock else ()), *(["those objects are yours"] if code else ())]
    yield paragraph(f"If {' and '.join(conditions)}, run:" if conditions else "Then run:", style="bold")
    command = (*place.tfmend, "resume", *place.evidence_flags, *flags, *(("--", *arguments) if arguments else ()))
    yield Line(typed.in_its_place(typed.command(command), place, changes_folder=True), "cyan", "  ")


def waiting_for(lock: Leftover) -> Iterator[Line]:
    how = f" If that run is dead, waiting will not help: pass --unlock {lock.handle}" if lock.handle else ""
    yield aside(describe(lock) + how, "yellow")


def unlocked(lock_id: str) -> Iterator[Line]:
    yield aside(f"The lock {lock_id} is released.", "green")


def adopting(adopted: Sequence[Conclusion]) -> Iterator[Line]:
    if adopted:
        addresses = some_of([item.address for item in adopted])
        yield aside(f"The plan imports {plural(len(adopted), 'object')} that the state lacks: {addresses}.")


def not_adopted(addresses: Sequence[Address]) -> Iterator[Line]:
    if addresses:
        yield aside(f"On your word, these are created and not imported: {some_of(addresses, 30)}.", "yellow")


def not_in_the_log(addresses: Sequence[Address]) -> Iterator[Line]:
    if addresses:
        yield aside(
            f"The log does not show {some_of(addresses, 30)} begin, and tfmend cannot look for that. If the log has "
            "lost its last lines, check for a duplicate.",
            "yellow",
        )


def kept(addresses: Sequence[Address]) -> Iterator[Line]:
    if addresses:
        yield aside(f"Untainted, and so kept: {some_of(addresses)}.")
