"""What tfmend says while it plans, applies or changes the state.

Each function is one message. A function that yields lines is for printing, and most of those yield nothing when they
are given an empty list. A function that returns an `_Error` gives the arguments of a `TfmendError`.
"""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from tfmend.errors import TfmendError
from tfmend.failures.kinds import Leftover, LeftoverKind
from tfmend.read.actions import ActionCall
from tfmend.read.address import Address
from tfmend.read.note import NOTE, UnreadableNote
from tfmend.recover.planning.blockers import blocker_of
from tfmend.recover.planning.operations import MakePlan, RunContext
from tfmend.report import typed
from tfmend.report.leftovers import describe
from tfmend.report.lines import MAX_SHOWN, Line, aside, listing
from tfmend.runs.approved import Record
from tfmend.text import plural, some_of

_Error = tuple[str, str, str]
"""What the error is about, what is wrong, and what to do next."""


class GuardBlocker(Enum):
    """Why tfmend cannot guard a plan or an apply, that is, check its plan and record what it leaves unfinished."""

    UNRECOGNISED_ARGUMENT = auto()
    REMOTE_RUN = auto()
    UNREADABLE_PLAN = auto()
    UNREADABLE_NEW_PLAN = auto()
    TYPED_EPHEMERAL = auto()
    READ_ONLY = auto()
    NO_UNIT = auto()
    UNKNOWN_BINARY = auto()


class Unguarded(NamedTuple):
    """The reason why one command cannot be guarded."""

    blocker: GuardBlocker
    subject: str = ""
    """The argument, file or folder that the message names."""


_GUARD_BLOCKERS = {
    GuardBlocker.UNRECOGNISED_ARGUMENT: ("tfmend cannot follow {}", "Correct that, or leave it out."),
    GuardBlocker.REMOTE_RUN: (
        "HCP Terraform may run it remotely",
        "If the workspace executes locally, set TF_FORCE_LOCAL_BACKEND=1. If not, use `tfmend ci --taint`.",
    ),
    GuardBlocker.UNREADABLE_PLAN: ("tfmend cannot read the plan {}", "Check the file, or apply with no saved plan."),
    GuardBlocker.UNREADABLE_NEW_PLAN: (
        "tfmend cannot read the plan that the engine made",
        "Give a passphrase as a variable, not at a prompt. For a new engine, upgrade tfmend.",
    ),
    GuardBlocker.TYPED_EPHEMERAL: (
        "a saved plan does not keep an ephemeral value typed at a prompt",
        "Give it with -var, -var-file or TF_VAR_.",
    ),
    GuardBlocker.READ_ONLY: ("tfmend cannot write in {}", "Make that folder writable."),
    GuardBlocker.NO_UNIT: (
        "the unit of this Terragrunt cache was not found",
        "Set TG_WORKING_DIR to a folder above it.",
    ),
    GuardBlocker.UNKNOWN_BINARY: (
        "tfmend cannot take the place of Terragrunt's engine",
        "Set TG_TF_PATH to tfmend-terraform or tfmend-tofu, and run Terragrunt itself. "
        "If there is an `engine` block, pass --no-engine.",
    ),
}
"""The reason, and what the user can do about it."""


def unguarded(why: Unguarded) -> Iterator[Line]:
    """The warning for a command that goes ahead without the guard."""
    reason, step = _GUARD_BLOCKERS[why.blocker]
    yield aside(f"This run is not guarded: {reason.format(why.subject)}. {step}", "yellow")


def cannot_guard(why: Unguarded, command: str, unfinished: int) -> _Error:
    """The error for a command that must not run without the guard. `unfinished` counts the replacements at stake."""
    reason, step = _GUARD_BLOCKERS[why.blocker]
    stake = f", with {plural(unfinished, 'replacement')} unfinished," if unfinished else ","
    return f"this {command}", f"it is refused{stake} since {reason.format(why.subject)}", step


def would_lose(name: str, is_saved: bool) -> _Error:
    """The error for a plan that leaves out a replacement that is needed. `is_saved` is for the user's own plan file."""
    step = "Run `tfmend apply` with no saved plan, or make the plan with `tfmend plan`."
    step = step if is_saved else "Check each address against the configuration."
    return (
        name,
        "it would lose a replacement, so nothing was applied",
        f"{step} To keep an object as it is, pass --forgive ADDRESS.",
    )


def maybe_replaced(addresses: Sequence[Address]) -> _Error:
    problem = "it may have been replaced since this recovery was worked out, and the state cannot show that"
    step = "Nothing was changed. Check it, and run `tfmend commands` again, with --include or --exclude for it."
    return some_of(addresses), problem, step


def maybe_invoked(action_call: ActionCall) -> _Error:
    step = "It was not invoked. Check whether it had its effect, and see `tfmend analyze`."
    return str(action_call), "it may have run since this recovery was worked out", step


def other_variables(action_call: ActionCall, names: Sequence[str], are_shown: bool) -> _Error:
    """The error for a lost action that would now run with other variables than in the apply that lost it.

    `are_shown` is False if that apply's values are not known, so that they could not be compared.
    """
    problem = "which differs from the run that lost it" if are_shown else "and only that run's saved plan has the value"
    action = typed.word(str(action_call.action))
    step = f"To use today's, pass --allow {action} to `tfmend commands`, or run `tfmend apply -invoke={action}`."
    return str(action_call), f"it was not invoked: it uses {some_of(names)}, {problem}", step


def stopped(error: TfmendError) -> Iterator[Line]:
    """An error as a warning, for a command that goes on."""
    yield aside(error.in_full, "yellow")


def invoking(action_call: ActionCall) -> Iterator[Line]:
    yield aside(f"Invoking {action_call}.")


def blocked(leftover: Leftover) -> _Error:
    """The error for a leftover, such as a held lock, that the user must deal with before a recovery can go on."""
    step = f"See `tfmend analyze`. Once that is done, pass --handled {blocker_of(leftover)} to `resume` or `commands`."
    return "the recovery", f"it cannot go on{_because_of(leftover)}. {describe(leftover).removesuffix('.')}", step


def _because_of(leftover: Leftover) -> str:
    return f" because of {leftover.address}" if leftover.address else ""


def pushed() -> Iterator[Line]:
    yield aside("The state is saved.", "green")


def before_taint(protected: Sequence[Address], skipping: Sequence[Address]) -> Iterator[Line]:
    """Says which instances will not be tainted.

    `protected` have prevent_destroy, and `skipping` have a destroy-time provisioner, which a tainted object skips.
    """
    if protected:
        yield aside(f"Not tainted, since prevent_destroy would make every plan fail: {some_of(protected)}.", "yellow")
    if skipping:
        yield aside(
            f"Not tainted, since that would skip a destroy-time provisioner, which `tfmend resume` runs: "
            f"{some_of(skipping)}.",
            "yellow",
        )


def tainted(addresses: Sequence[Address]) -> Iterator[Line]:
    if addresses:
        count = plural(len(addresses), "instance")
        yield aside(f"Tainted {count}, which any plain plan now replaces: {some_of(addresses)}.")


def not_tainted(why: str) -> Iterator[Line]:
    yield aside(f"Nothing was tainted: {why}", "yellow")


def could_not_write(error: TfmendError) -> Iterator[Line]:
    yield aside(f"Could not taint or rewind. {error.in_full}", "yellow")


def left_untainted(addresses: Sequence[Address], was_planned: bool) -> Iterator[Line]:
    """Says which at-risk instances were not tainted. `was_planned` is False if the plan that checks them failed."""
    if addresses and was_planned:
        yield aside(f"Not tainted, since a fresh plan shows that the trigger has not changed: {some_of(addresses)}.")
    elif addresses:
        warning = f"Not tainted, since the trigger may never have changed, and a plan failed: {some_of(addresses)}."
        yield aside(f"{warning} Run this again once a plan works.", "yellow")


def planning_again(before: MakePlan, now: MakePlan) -> Iterator[Line]:
    """Says which -replace and -target flags the second plan adds or drops."""
    old, new = ([flag for flag in plan.flags if flag.startswith(("-replace=", "-target="))] for plan in (before, now))
    changes = {"with": sorted(set(new) - set(old)), "without": sorted(set(old) - set(new))}
    how = ", and ".join(f"{word} {some_of(flags)}" for word, flags in changes.items() if flags)
    yield aside(f"That plan shows which replacements are needed now, so tfmend plans again {how}.")


def if_the_flags_broke_it(addresses: Sequence[Address]) -> Iterator[Line]:
    """A hint after a plan has failed to which tfmend added -replace flags for these addresses."""
    if addresses:
        how = (
            f"If the error is about replacing {some_of(addresses)}, `tfmend apply --forgive ADDRESS` keeps it as it is."
        )
        yield aside(how, "yellow")


def not_in_the_comment(names: Sequence[str]) -> Iterator[Line]:
    """Says which variables the comment for Atlantis leaves out."""
    if names:
        yield aside(f"The comment holds no value, so it leaves out the -var for {some_of(names)}.", "yellow")


def values_are_in_files(names: Sequence[str], folder: object) -> Iterator[Line]:
    """Says that the values of these variables are in private files, so that the script does not contain them."""
    if names:
        where = f"The script reads {some_of(names)} from {folder}, which only you can read."
        yield aside(f"{where} tfmend deletes it once nothing is left to finish.")


def could_not_check(error: TfmendError) -> Iterator[Line]:
    yield aside(f"Could not check this run. {error}. The run is saved: see `tfmend analyze`.", "bold yellow")


def nothing_to_do() -> Iterator[Line]:
    yield aside("This step is no longer needed, so it does nothing.", "green")


def nothing_lost() -> Iterator[Line]:
    yield aside("Nothing is lost.", "green")


def adding(addresses: Sequence[Address]) -> Iterator[Line]:
    if addresses:
        yield aside(f"Adding {plural(len(addresses), 'replacement')} to this plan:")
        yield from listing([f"-replace={address}" for address in addresses])


def accepted(addresses: Sequence[Address]) -> Iterator[Line]:
    yield aside(f"You accepted {some_of(addresses)}, which tfmend will not replace.")


def left_alone(unknown: Sequence[Address]) -> Iterator[Line]:
    """Says which instances have the verdict `unknown`, and so are not replaced."""
    if unknown:
        ways = "--include replaces one, and `tfmend accept ADDRESS` keeps it as it is"
        yield aside(f"tfmend cannot tell whether to replace {some_of(unknown)}, so it does not. {ways}.", "yellow")


def left_over(leftovers: Sequence[Leftover]) -> Iterator[Line]:
    """Warns of the orphans, and of the leftovers that block a recovery.

    The other leftovers need no warning, since the plan itself shows what is tainted, deposed or missing.
    """
    not_in_the_plan = [
        leftover for leftover in leftovers if blocker_of(leftover) or leftover.kind is LeftoverKind.ORPHAN
    ]
    for leftover in not_in_the_plan[:MAX_SHOWN]:
        yield aside(f"{leftover.address or 'After an earlier run'}: {describe(leftover)}", "yellow")


def not_pushed_back(error: TfmendError) -> _Error:
    """The error for a rewind whose `state push` failed. The engine's own words are not known."""
    step = (
        "If someone held its lock or wrote it meanwhile, run this again. "
        "HCP Terraform also refuses a push from a version of Terraform that does not fit the workspace's."
    )
    return "the state", f"it was not rewound, because {error}", step


def lost_elsewhere(addresses: Sequence[Address], sources: Sequence[str]) -> Iterator[Line]:
    """Warns of replacements that a log in the folder shows to be lost by a run without tfmend."""
    if addresses:
        warning = f"The run in {some_of(sources)} lost the replacement of {some_of(addresses)}."
        yield aside(f"{warning} This run does not make up for that: use --include, or `tfmend wizard`.", "yellow")


def would_pass_over(addresses: Sequence[Address]) -> _Error:
    """The error for `tfmend apply`, when a plan and a log in the folder prove a loss that it would leave as it is."""
    problem = f"it would pass over the lost replacement of {some_of(addresses)}, so nothing was applied"
    step = "Run `tfmend resume`, or add --include ADDRESS. If the object is fine, run `tfmend accept ADDRESS`."
    return "this apply", problem, step


def actions_lost_elsewhere(action_calls: Sequence[ActionCall], sources: Sequence[str]) -> Iterator[Line]:
    """Warns of actions that a log in the folder shows to be lost by a run without tfmend."""
    if action_calls:
        warning = f"The run in {some_of(sources)} lost {some_of(action_calls)}."
        yield aside(f"{warning} This run does not invoke that: use `tfmend wizard`.", "yellow")


def only_inferred(addresses: Sequence[Address]) -> Iterator[Line]:
    if addresses:
        yield aside(f"Not tainted, since no run proves the loss: {some_of(addresses)}.", "yellow")


def trying_again(causes: Sequence[str], seconds: float, number: int, most: int) -> Iterator[Line]:
    why = ", ".join(causes).replace("_", " ")
    message = f"The apply failed ({why}). Retry {number} of {most} in {seconds:.0f} s, within the approved plan."
    yield aside(message, "yellow")._replace(hang=None)


def not_retried(leftover: Leftover) -> Iterator[Line]:
    """Says that a leftover stops --retry."""
    yield aside(f"The apply is not retried{_because_of(leftover)}. {describe(leftover)}", "yellow")


def retries_stop(made: int, is_spent: bool) -> Iterator[Line]:
    """Says that --retry stops after `made` retries: they are used up (`is_spent`), or the failure needs a fix."""
    spent = f"The apply still fails after retry {made}, which is the last that --retry allows."
    yield aside(
        spent if is_spent else "The apply is not retried, since this failure would not pass by itself.", "yellow"
    )


def outside_the_approval(place: RunContext, record: Record) -> _Error:
    """The error for a new plan that does more than the approved plan, when there is nobody to ask."""
    step = f"Run `{typed.command((*place.tfmend, 'resume', *place.evidence_flags))}` to read it and say yes"
    step += (
        ", or pass the log of the failed apply with --log."
        if record is Record.NONE
        else ", or give it the flags above."
    )
    return "the new plan", "it is not within the approval, so nothing was applied", step


def not_planned_as_approved(addresses: Sequence[Address], variables: Sequence[str]) -> _Error:
    """The error for approved changes that the new plan lacks because some variables have other values now."""
    problem = f"the approved change was never made, and with today's value of {some_of(variables)} no plan has it"
    return some_of(addresses), problem, "To finish it, give the approved plan's -var and -var-file after --."


def no_record_to_taint_by(addresses: Sequence[Address]) -> _Error:
    problem = "nothing was tainted, since no note, saved run or log shows that the replacement is still lost"
    return (
        some_of(addresses),
        problem,
        "Pass the log of the failed apply with --log, or run `tfmend resume`, which asks.",
    )


def unreadable_note(note: UnreadableNote) -> _Error:
    source, why = f"the output {NOTE}", "it is the note of an apply that stopped halfway"
    if note is UnreadableNote.LATER_FORMAT:
        return source, f"{why}. A later tfmend wrote it, and any apply would remove it", "Upgrade tfmend."
    step = "Read it with `terraform output`. Once that is dealt with, `tfmend accept` removes it."
    return source, f"{why}. It is damaged, and any apply would remove it", step


def note_not_written(was_to_be_removed: bool) -> Iterator[Line]:
    what = "removed from" if was_to_be_removed else "written into"
    follows = "The next apply removes it." if was_to_be_removed else "Only this folder knows what is unfinished."
    yield aside(f"The note of unfinished work could not be {what} the state: `state push` failed. {follows}", "yellow")


def no_note_in_this_unit() -> Iterator[Line]:
    """Says why a Terragrunt unit with no outputs gets no note of unfinished work, which is itself an output."""
    why = "as this unit's only output, it would turn off Terragrunt's mock_outputs"
    yield aside(f"No note of unfinished work is written into the state: {why}.")


def damaged_note_removed() -> Iterator[Line]:
    yield aside(f"The damaged output {NOTE} has been removed from the state.")


def state_moved() -> Iterator[Line]:
    yield aside("The state has been written since tfmend read it, so tfmend reads it and plans again.", "yellow")


def state_keeps_moving() -> _Error:
    return (
        "the state",
        "it changed each time that tfmend planned, so nothing was applied",
        "Wait for the other run to end.",
    )


def only_other_changes() -> Iterator[Line]:
    yield aside("That plan has none of the approved work in it, so it is not applied.")


def plan_failed() -> Iterator[Line]:
    yield aside(
        "The new plan failed, so the approved one is not finished. Fix the error above, and run this again. "
        "Flags for the engine, such as -var-file, go after --.",
        "yellow",
    )


def interrupted() -> Iterator[Line]:
    yield aside("The run was interrupted, so nothing more was applied.", "yellow")


def declined() -> Iterator[Line]:
    yield aside("The answer was not yes, so nothing more was changed.", "yellow")


def nothing_left() -> Iterator[Line]:
    yield aside("Nothing is left to do.", "green")
