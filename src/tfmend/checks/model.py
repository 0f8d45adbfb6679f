"""What a rule finds."""

from enum import StrEnum
from typing import NamedTuple

from tfmend.address import Address
from tfmend.evidence.config.model import Location


class Rule(StrEnum):
    NEVER_FIRES = "never-fires"
    INVALID_REFERENCE = "invalid-reference"
    STRANDED = "stranded"
    DROPPED = "dropped"
    EXPOSED = "exposed"
    NO_INSTANCE = "no-instance"
    FANS_OUT = "fans-out"
    OUTDATED_TRIPWIRES = "outdated-tripwires"


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


class Fix(NamedTuple):
    text: str
    snippet: str = ""
    """HCL that is built from names alone, since an expression of the user's may hold a secret."""


ADD_WIRES = Fix("Run `tfmend check --fix`. It adds tripwires, with which the engine refuses to plan over such a loss.")


class Finding(NamedTuple):
    rule: Rule
    severity: Severity
    block: Address
    """The block's address, with the calls that lead to its module and no keys."""
    location: Location
    message: str
    fix: Fix
    instances: tuple[Address, ...] = ()
    """The instances concerned, for a finding about a plan."""
    origin: Location | None = None
    """The block that it inherits create_before_destroy from."""
