"""The note in the state as evidence: which copy of it counts, and what it tells of an apply whose log is missing.

read/note.py has the note's format, and core/noted.py judges the work that it lists.
"""

from collections.abc import Mapping, Sequence
from typing import cast

from tfmend.read.address import Address
from tfmend.read.log.run import Ending, LoggedStep, Run, Verb
from tfmend.read.note import Note, NotedStep
from tfmend.read.plan.plan import Coverage
from tfmend.read.state import State
from tfmend.read.values import leaves
from tfmend.runs.evidence import Apply, OwnWrites
from tfmend.runs.identity import digest
from tfmend.runs.progress import progress_of

SOURCE = "the note in the state"


def note_of(state: State | None, applies: Sequence[Apply]) -> tuple[Note | None, bool]:
    """The note, and whether it is only a copy from a plan that somebody applied without tfmend.

    Any untargeted apply removes the note, even one that fails, and tfmend removes it after a targeted apply that
    finishes its work. The saved plan of that apply still holds it.
    """
    if state is None or state.note:
        return (state.note if state and isinstance(state.note, Note) else None), False
    for plan, run in reversed(applies):
        is_by_tfmend = run is not None and run.is_by_tfmend
        prior = plan.prior() if plan.removes_note or (is_by_tfmend and plan.coverage is Coverage.TARGETED) else None
        if prior and isinstance(prior.note, Note):
            return prior.note, not is_by_tfmend
    return None, False


def with_noted_run(apply: Apply, note: Note) -> Apply:
    """The apply with a run made from the note's steps, if the note is about its plan and no log shows it begin."""
    if apply.has_begun or not note.plan or apply.plan.digest != note.plan:
        return apply
    operations = {
        address: [_logged(step) for step in steps] for address, steps in note.steps if address in apply.plan.changes
    }
    ending = Ending.FAILED if note.is_unfinished else Ending.COMPLETE
    run = Run(
        SOURCE, operations, ending=ending, has_holes=not note.has_every_step, is_by_tfmend=True, is_from_note=True
    )
    return Apply(apply.plan, run)


def _logged(step: NotedStep) -> LoggedStep:
    verb, *marks = step.split("_")
    return LoggedStep(Verb(verb), finished="done" in marks, deposed="deposed" in marks)


def noted_steps(
    earlier: Note | None, applies: Sequence[Apply], state: State
) -> tuple[tuple[Address, tuple[NotedStep, ...]], ...]:
    """The steps for a new note: those of the earlier note and of the applies since.

    Of two tries at a step, the later counts. A killed apply's step is noted as done only if the state holds its work.
    """
    by_address: dict[Address, dict[str, str]] = {}
    for address, steps in earlier.steps if earlier else ():
        by_address[address] = {step.removesuffix("_done"): step for step in steps}
    for apply in applies:
        for address, logged in apply.run.steps() if apply.run else ():
            name = logged.verb + "_deposed" * logged.deposed
            is_gone = logged.verb is Verb.DELETE and address not in state.objects
            is_saved = apply.is_saved or is_gone or bool(progress_of(apply, address).is_shown_by(state))
            by_address.setdefault(address, {})[name] = name + "_done" * (logged.finished and is_saved)
    return tuple((address, cast(tuple[NotedStep, ...], tuple(steps.values()))) for address, steps in by_address.items())


def with_noted_writes(in_store: OwnWrites | None, note: Note, lineage: str) -> OwnWrites:
    """The newest span of serials that only tfmend wrote, joining the store's span with the note's if they meet."""
    noted = OwnWrites(lineage, note.first_serial, note.serial)
    if in_store is None or in_store.lineage != lineage:
        return noted
    older, newer = sorted((in_store, noted), key=lambda span: span.last)
    return newer._replace(first=min(older.first, newer.first)) if newer.first <= older.last else newer


def id_digest(state: State, address: Address) -> str:
    """A digest of the object's id. Empty if there is none, or if it is a secret, as a random_string's can be."""
    item = state.objects.get(address)
    if item is None or item.id is None:
        return ""
    values: Mapping[str, object] = state.attributes(item) if item.sensitive_paths else {}
    secrets = (leaf for name in item.sensitive_names for _, leaf in leaves(values.get(str(name))))
    is_secret = any(isinstance(secret, str) and secret and secret in item.id for secret in secrets)
    return "" if is_secret else digest(item.id, "")
