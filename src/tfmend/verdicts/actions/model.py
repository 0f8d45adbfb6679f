"""One invocation's verdict, and what it rests on."""

from enum import Enum, auto
from typing import NamedTuple

from tfmend.address import Address
from tfmend.evidence.config.model import Location
from tfmend.evidence.invocations import Callee, Invocation
from tfmend.timeline.records import Attempt
from tfmend.verdicts.rules import Verdict, WorkKind


class ActionReason(Enum):
    """What an action's verdict rests on. report/actions.py has the words."""

    RAN = Verdict.DONE, auto()
    RAN_LATER = Verdict.DONE, auto()
    PRECEDED_THE_CHANGE = Verdict.DONE, auto()
    IN_NEW_PLAN = Verdict.PENDING, auto()
    CHANGE_TO_COME = Verdict.PENDING, auto()
    CREATED_AGAIN = Verdict.PENDING, auto()
    RUNS_FOR_ANOTHER = Verdict.PENDING, auto()
    NO_ENDING = Verdict.UNKNOWN, auto()
    MAY_HAVE_RUN_LATER = Verdict.UNKNOWN, auto()
    NOT_LOGGED = Verdict.UNKNOWN, auto()
    CHANGE_IN_DOUBT = Verdict.UNKNOWN, auto()
    CHANGED_UNSEEN = Verdict.UNKNOWN, auto()
    TOO_LATE = Verdict.UNKNOWN, auto()
    INSTANCE_NOT_SHOWN = Verdict.UNKNOWN, auto()
    NO_STATE = Verdict.UNKNOWN, auto()
    NOTED_AS_UNKNOWN = Verdict.UNKNOWN, auto()
    NOTED_AS_LOST = Verdict.LOST, auto()
    FAILED = Verdict.LOST, auto()
    NEVER_BEGAN = Verdict.LOST, auto()


class JudgedAction(NamedTuple):
    invocation: Invocation
    callee: Callee
    reason: ActionReason
    location: Location | None
    """Of the resource that triggers it."""
    attempt: Attempt | None
    """None if only the note knows of it."""
    as_planned: Callee
    """As that attempt named it, which no later move changes. Its receipts go by this."""

    @property
    def kind(self) -> WorkKind:
        return WorkKind.ACTION

    @property
    def address(self) -> Address:
        return self.invocation.action

    @property
    def verdict(self) -> Verdict:
        return self.reason.value[0]
