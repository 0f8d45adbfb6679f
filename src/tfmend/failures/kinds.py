"""The two things that tfmend reports about a failed apply, besides its unfinished work.

A failure says why the apply stopped, such as a throttled API call. A leftover is something that the apply left behind,
such as a held state lock, a tainted object, or an object that exists but is not in the state.

To add a new kind of leftover:

1. Add a member to `Situation` below, under the `LeftoverKind` that fits it.
2. Write a function in failures/leftovers.py that yields it, and call that function from `leftovers_of`. An orphan goes
   in failures/orphans.py.
3. Add its sentence to report/leftovers.py. The JSON report and the leftover's step print that sentence.
4. Decide whether it stops a recovery, in recover/planning/blockers.py. A lock, an unsaved state, an orphan or a deposed
   object does, unless its situation is listed there as harmless. A blocking orphan is also stored by name in the note
   that tfmend leaves in the state, so add its name to `NotedOrphan` in read/note.py.
5. It now becomes a step for the user, chosen by `_dealing_with` in recover/planning/planner.py. If any new plan deals
   with it, list it in `_NEED_NO_STEP` there instead, and give it a row in report/progress.py.

If no `LeftoverKind` fits, add a member there too. That member also needs:

- a counterpart with the same value in `Condition`, in report/conditions.py, which makes it a value of `ci --fail-on`;
- a title for its step, in `_by_hand` in report/steps.py;
- its value in docs/report.schema.json and docs/reference.md, and a description in docs/causes.md.
"""

from enum import Enum, StrEnum, auto
from typing import NamedTuple

from tfmend.failures.causes.signatures import Advice, Cause
from tfmend.read.address import Address
from tfmend.read.config.resource_block import Location


class Failure(NamedTuple):
    """One error of a failed apply, with its cause and what to do about it.

    tfmend stores the last failures as JSON, so the names of these fields are part of the stored format.
    """

    address: Address | None
    """None for an error that is about no instance, such as a held state lock."""
    cause: Cause
    advice: Advice
    message: str
    """The error's text on one line, shortened, and with secrets masked."""
    guidance: tuple[str, ...]
    """Sentences that say what to do."""
    operation: str | None = None
    """What was being done to the instance, if the log shows that: "create", "update" or "delete"."""
    seconds: int | None = None
    """How long that operation had been running."""
    location: Location | None = None
    snippet: str | None = None
    """Configuration that the guidance asks the user to add, such as a `timeouts` block."""
    superseded: bool = False
    """Whether this failure is from an earlier run, which a later run has followed."""

    @property
    def needs_a_fix(self) -> bool:
        """Whether the user must fix something before planning again. A stale plan needs only the new plan."""
        return self.advice is Advice.FIX_FIRST and self.cause is not Cause.STALE_PLAN


class LeftoverKind(StrEnum):
    """The kinds of leftover, in the order in which a recovery deals with them. The JSON report prints the values."""

    LOCK = "lock"
    """The state is locked, or may be."""
    UNSAVED_STATE = "unsaved_state"
    """The engine could not write the state to the backend. It usually leaves errored.tfstate instead."""
    DESTROYED = "destroyed"
    """A replacement destroyed the old object and did not create the new one."""
    ORPHAN = "orphan"
    """An object exists, or may exist, and the state does not have it."""
    TAINTED = "tainted"
    """A create failed after the object existed, so the engine marked the object as tainted."""
    DEPOSED = "deposed"
    """A create_before_destroy replacement did not delete the old object."""
    SAVED_UPDATE = "saved_update"
    """An update failed, but the provider saved the new values in the state, so a plan may show no change."""
    OUTPUT = "output"
    """An output has a new value from an update that was never made."""


class Situation(Enum):
    """Exactly what was left behind. Each situation belongs to one kind, and has its own sentence in a report.

    The `auto()` in each value only keeps the members of one kind distinct.
    """

    LOCK_HELD = LeftoverKind.LOCK, auto()
    """A lock error gives the lock's id, so `force-unlock` can release the lock."""
    LOCK_WITHOUT_ID = LeftoverKind.LOCK, auto()
    """A lock error does not give the lock's id."""
    LOCK_MAY_BE_HELD = LeftoverKind.LOCK, auto()
    """A run on a remote backend seems to have been killed, and nothing has tried the lock since."""
    LOCAL_LOCK = LeftoverKind.LOCK, auto()
    """Another process has locked a local state file."""
    STATE_AHEAD = LeftoverKind.UNSAVED_STATE, auto()
    """The unsaved state is newer than the backend's, so it can be pushed."""
    STATE_FORKED = LeftoverKind.UNSAVED_STATE, auto()
    """The backend's serial has caught up with the unsaved state's, so each may have changes that the other lacks."""
    STATE_NOT_COMPARABLE = LeftoverKind.UNSAVED_STATE, auto()
    """The backend's state has no serial to compare with the unsaved state's."""
    BACKEND_NOT_SEEN = LeftoverKind.UNSAVED_STATE, auto()
    """tfmend has errored.tfstate, but not the backend's state to compare it with."""
    STATE_NOT_FOUND = LeftoverKind.UNSAVED_STATE, auto()
    """The log says that the state could not be saved, and tfmend does not have errored.tfstate."""
    DESTROYED = LeftoverKind.DESTROYED, auto()
    CREATED_NOT_SAVED = LeftoverKind.ORPHAN, auto()
    """The log shows that the create finished, and the state lacks the object."""
    CREATED_STATE_MISSING = LeftoverKind.ORPHAN, auto()
    """The log shows that the create finished and the state was not saved. tfmend has no state to look in."""
    NAME_TAKEN = LeftoverKind.ORPHAN, auto()
    """The create failed with an error such as "already exists"."""
    CREATE_IN_FLIGHT = LeftoverKind.ORPHAN, auto()
    """The create began and did not finish, and no error shows that the service refused it."""
    MAY_HAVE_BEGUN = LeftoverKind.ORPHAN, auto()
    """The create was approved, and a run that left no log was killed, or still holds the lock."""
    MAYBE_CREATED_TWICE = LeftoverKind.ORPHAN, auto()
    """One run may have created an object without recording it, and a later run created another."""
    PROVISIONER_FAILED = LeftoverKind.TAINTED, auto()
    """The object is tainted because its provisioner did not finish."""
    CREATE_FAILED = LeftoverKind.TAINTED, auto()
    """The object is tainted because the create itself failed, for example in a call that follows the first."""
    CREATE_TIMED_OUT = LeftoverKind.TAINTED, auto()
    """The object is tainted only because the provider stopped waiting for it. It may be healthy by now."""
    DEPOSED = LeftoverKind.DEPOSED, auto()
    DEPOSED_TWIN = LeftoverKind.DEPOSED, auto()
    """The deposed object has the same id as the current object, so deleting it may delete the live one."""
    SAVED_UPDATE = LeftoverKind.SAVED_UPDATE, auto()
    """core/analysis.py adds this leftover, since it follows from the verdict on an update."""
    OUTPUT_AHEAD = LeftoverKind.OUTPUT, auto()


class Leftover(NamedTuple):
    """One thing that a failed apply left behind."""

    situation: Situation
    address: Address | None = None
    """None for a leftover of the whole state, such as a lock."""
    handle: str | None = None
    """The argument of the command that deals with it: the lock's id, the id to import, or the state file to push."""
    facts: tuple[object, ...] = ()
    """The values for its sentence in report/leftovers.py, such as the lock's holder or the saved attributes."""
    address_is_taken: bool = False
    """For an orphan, whether the state has another object at its address, so that it cannot be imported there."""
    superseded: bool = False
    """For an orphan, whether the work has been finished since. The orphan is still reported, but blocks nothing."""
    logged_id: str | None = None
    """For an orphan, the id in the log's "Creation complete" line. Some types are imported by another id."""

    @property
    def kind(self) -> LeftoverKind:
        return self.situation.value[0]
