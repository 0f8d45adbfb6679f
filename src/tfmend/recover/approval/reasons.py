"""The reasons for which a part of a new plan can be outside the approval. report/verification.py has the words."""

from enum import Enum, auto
from typing import NamedTuple

from tfmend.read.address import Address


class Outside(Enum):
    # The approved plan did not have it.
    UNPLANNED = auto()
    HELD_BACK = auto()
    MOVE = auto()
    IMPORT = auto()
    DEPOSED = auto()
    INVOCATION = auto()
    NEW_RULE = auto()
    # The approved plan had something like it.
    FINISHED = auto()
    OTHER_ACTION = auto()
    OTHER_OBJECT = auto()
    ONLY_A_DESTROY_LOGGED = auto()
    DESTROYS_FIRST = auto()
    OTHER_VALUES = auto()
    DRIFTED = auto()
    # Its code or its inputs are not the approved ones.
    EDITED = auto()
    PROVIDER = auto()
    VARIABLES = auto()
    DATA = auto()
    FILES = auto()
    # The evidence cannot show whether it is approved.
    NO_RECORD = auto()
    RECORD_EXPIRED = auto()
    ONLY_INFERRED = auto()
    PLAN_NOT_HERE = auto()
    NOT_SHOWN = auto()
    FILES_NOT_SHOWN = auto()
    UNREADABLE = auto()


class Unapproved(NamedTuple):
    address: Address
    why: Outside
    attributes: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    """The variables, data sources or files that differ."""
