"""Why a part of a new plan can be outside the approval. report/verification.py has the message for each reason."""

from enum import Enum, auto
from typing import NamedTuple

from tfmend.read.address import Address


class Outside(Enum):
    # The approved plan did not have this change.
    UNPLANNED = auto()
    HELD_BACK = auto()  # a replacement that the approved plan's -target left out
    MOVE = auto()
    IMPORT = auto()
    DEPOSED = auto()
    INVOCATION = auto()
    NEW_RULE = auto()  # a replace_triggered_by that was added since
    # The approved plan had a change of this instance, but not this change.
    FINISHED = auto()  # the failed apply has made it already
    OTHER_ACTION = auto()
    OTHER_OBJECT = auto()
    ONLY_A_DESTROY_LOGGED = auto()
    DESTROYS_FIRST = auto()
    TIMED_OUT = auto()  # the replacement of an object whose create only timed out
    SAME_NAME = auto()  # a tainted object's replacement, which is created first under the same name
    OTHER_VALUES = auto()
    DRIFTED = auto()
    # The block's code or inputs are not the approved ones.
    EDITED = auto()
    PROVIDER = auto()
    VARIABLES = auto()
    DATA = auto()
    FILES = auto()
    # The evidence cannot show whether the change is approved.
    NO_RECORD = auto()
    RECORD_EXPIRED = auto()
    ONLY_INFERRED = auto()
    PLAN_NOT_HERE = auto()
    NOT_SHOWN = auto()  # a value is unknown, and the approved plan's configuration is not there to compare with
    FILES_NOT_SHOWN = auto()
    UNREADABLE = auto()


class Unapproved(NamedTuple):
    """One instance, data source, action or output whose change is outside the approval."""

    address: Address
    why: Outside
    attributes: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    """The variables, data sources or files that differ."""
