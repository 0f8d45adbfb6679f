"""What every step of a recovery is given, and what it returns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path

from tfmend.causes.signatures import Signature
from tfmend.diagnosis.model import Failure
from tfmend.errors import StoppedError
from tfmend.evidence.note import UnreadableNote
from tfmend.recovery.choices import Choices
from tfmend.recovery.operations import Operation, Role
from tfmend.recovery.policy import Activity, blocking
from tfmend.report import messages
from tfmend.sources.saved_plan import SavedPlan
from tfmend.workflows.display import Display
from tfmend.workflows.incident import Incident
from tfmend.workflows.prompter import Prompter
from tfmend.workflows.retries import Retries


@dataclass(frozen=True)
class Job:
    """What a command asks of the recovery. No step changes it."""

    choices: Choices
    prompter: Prompter = field(default_factory=Prompter)
    display: Display = field(default_factory=Display)
    retries: Retries = field(default_factory=Retries)
    roles: Collection[Role] = tuple(Role)
    """The kinds of step to take. The wizard's preview, for one, stops before the apply."""
    operations: Sequence[Operation] | None = None
    """The steps, where a line of a script or a flag such as --taint names them. Otherwise the planner chooses."""
    apply_flags: Sequence[str] = ()
    """The user's flags for an apply, which -invoke gets too."""
    plan_file: Path | None = None
    """Where a script keeps its plan. Other commands keep it in the store."""
    as_of: int | None = None
    """The serial of the state that the user's choices were made from."""
    takes_a_fresh_plan: bool = False
    """Whether a plan that --plan names is applied as it is, while the engine would still take it."""
    notes_any_failure: bool = True
    """Whether a failed apply leaves a note even if nothing is lost. That of `tfmend apply` does not."""


class Ending(Enum):
    """Why a pass through the steps stopped early."""

    NOTHING_LEFT = auto()
    STATE_MOVED = auto()
    """The state was written between reading it and planning or applying."""
    PLAN_FAILED = auto()
    APPLY_FAILED = auto()
    INTERRUPTED = auto()
    NOT_CHECKED = auto()
    """The state could not be read after the apply."""


@dataclass(frozen=True)
class Outcome:
    live: Incident
    saved: SavedPlan | None = None
    """The plan that was made last, or that is to be applied."""
    ending: Ending | None = None
    code: int = 0
    """The engine's exit code."""
    failures: Collection[Failure | Signature] = ()
    has_applied: bool = False
    is_settled: bool = False
    """Nothing is left, lost or unknown."""

    def ended(self, ending: Ending, code: int = 0, failures: Collection[Failure | Signature] = ()) -> "Outcome":
        return replace(self, ending=ending, code=code, failures=failures)


def stop_if_blocked(live: Incident, activity: Activity, choices: Choices) -> None:
    if found := blocking(live.findings.leftovers, activity, choices.handled):
        raise StoppedError(*messages.blocked(found[0]))
    if activity is Activity.RECOVER:
        stop_at_an_unreadable_note(live)


def stop_at_an_unreadable_note(live: Incident) -> None:
    """Any apply would remove the note, and with it the only word of what is lost."""
    if live.evidence.state and isinstance(note := live.evidence.state.note, UnreadableNote):
        raise StoppedError(*messages.unreadable_note(note))
