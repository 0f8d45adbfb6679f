"""What every step of a recovery is given (Job), what it returns (Outcome), and when a failure is retried (Retries)."""

import random
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path

from tfmend.errors import StoppedError
from tfmend.failures.causes.signatures import Advice, Cause, Signature
from tfmend.failures.kinds import Failure
from tfmend.incident.load import Incident
from tfmend.read.address import Address
from tfmend.read.note import UnreadableNote
from tfmend.recover.adoption.results import Import
from tfmend.recover.planning.blockers import Activity, blocking
from tfmend.recover.planning.choices import Blocker, Choices
from tfmend.recover.planning.operations import Operation
from tfmend.recover.prompter import Prompter
from tfmend.recover.workspace import Display
from tfmend.report import messages
from tfmend.report.lines import Line
from tfmend.system.root.saved_plan import SavedPlan

MAX_PAUSE_SECONDS = 300
NEVER_RETRIED = (Cause.INTERRUPTED, Cause.KILLED, Cause.STATE_WRITE)
"""The causes of a failure that are never retried, even with --retry-on."""


@dataclass
class Retries:
    """The settings of --retry, --retry-on and --retry-wait, and how many retries this command has made.

    Failed plans and failed applies draw on the same count.
    """

    most: int = 0
    also_on: Collection[Cause] = ()
    first_pause: float = 0
    made: int = 0

    def wait_after(self, failures: Collection[Failure | Signature], say: Callable[[Iterable[Line]], None]) -> bool:
        """If these failures are to be retried, pause and return True. Ctrl-C ends the pause, and all retries."""
        if not self.most:
            return False
        if self.made >= self.most or not failures or not all(map(self._may_pass, failures)):
            say(messages.retries_stop(self.made, is_spent=self.made >= self.most))
            return False
        grown = min(self.first_pause * 2 ** min(self.made, 30), max(self.first_pause, MAX_PAUSE_SECONDS))
        seconds, self.made = grown * random.uniform(1, 1.25), self.made + 1
        try:
            say(messages.trying_again(sorted({failure.cause for failure in failures}), seconds, self.made, self.most))
            time.sleep(seconds)
        except KeyboardInterrupt:
            say(messages.interrupted())
            self.most = 0
        return self.most > 0

    def _may_pass(self, failure: Failure | Signature) -> bool:
        return failure.cause not in NEVER_RETRIED and (
            failure.advice is not Advice.FIX_FIRST or failure.cause in self.also_on
        )


@dataclass(frozen=True)
class Job:
    """What a command asks of the recovery. No step changes it."""

    choices: Choices
    prompter: Prompter = field(default_factory=Prompter)
    display: Display = field(default_factory=Display)
    retries: Retries = field(default_factory=Retries)
    operations: Sequence[Operation] | None = None
    """The operations to run, if a script's line or a flag such as --taint names them. With None the planner chooses."""
    apply_flags: Sequence[str] = ()
    """The user's flags for an apply. An apply with -invoke gets them too."""
    plan_file: Path | None = None
    """Where a script keeps its plan. Other commands keep it in the store."""
    as_of: int | None = None
    """The serial of the state that the user's choices were made from."""
    takes_a_fresh_plan: bool = False
    """Whether the plan that --plan names is applied as it is, if it is not stale and was never started."""
    clears_after_a_kill: bool = False
    """Whether to release a dead run's lock, and to import what the state lacks. Only `resume` and the wizard do."""
    has_met_a_lock: bool = False
    """Whether this command's own plan or apply has found the state locked."""
    imports: Sequence[Import] = ()
    """The objects outside the state that the plan is to import."""
    looked_for: Collection[Address] | None = None
    """The instances whose objects tfmend has looked for. None if it has not, or if the user has done so for all."""
    notes_any_failure: bool = True
    """Whether a failed apply leaves a note in the state even if nothing is lost. False for `tfmend apply`."""

    def has_ruled_out_a_twin(self, address: Address) -> bool:
        """Whether the user or tfmend has made sure that no earlier run left an object of this instance behind."""
        return Blocker.ORPHANS in self.choices.handled and (self.looked_for is None or address in self.looked_for)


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
    """Where a recovery is after a step. A step that sets `ending` stops the pass."""

    live: Incident
    saved: SavedPlan | None = None
    """The plan that was made last, or that is to be applied."""
    ending: Ending | None = None
    code: int = 0
    """The engine's exit code."""
    failures: Collection[Failure | Signature] = ()
    has_applied: bool = False
    is_all_done: bool = False
    """Whether nothing is left, lost or unknown."""

    def ended(self, ending: Ending, code: int = 0, failures: Collection[Failure | Signature] = ()) -> "Outcome":
        return replace(self, ending=ending, code=code, failures=failures)


def stop_if_blocked(live: Incident, activity: Activity, choices: Choices) -> None:
    """Raise StoppedError if a leftover, such as a lock, blocks the activity and --handled does not name it."""
    if blockers := blocking(live.findings.leftovers, activity, choices.handled):
        raise StoppedError(*messages.blocked(blockers[0]))
    if activity is Activity.RECOVER:
        stop_at_an_unreadable_note(live)


def stop_at_an_unreadable_note(live: Incident) -> None:
    """Raise StoppedError if the state's note is damaged or of a later format.

    Any apply would remove the note, which may be the only record of what is lost.
    """
    if live.evidence.state and isinstance(note := live.evidence.state.note, UnreadableNote):
        raise StoppedError(*messages.unreadable_note(note))
