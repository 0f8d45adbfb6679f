"""What a rule finds."""

import re
from enum import StrEnum
from typing import NamedTuple

from tfmend.read.address import Address
from tfmend.read.config.modules import Config, block_key
from tfmend.read.config.resource_block import Location
from tfmend.read.config.syntax import DIRECTIVE
from tfmend.report.report import ADD_TRIPWIRES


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


ADD_WIRES = Fix(ADD_TRIPWIRES)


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


# MERGED: The comment `tfmend:ignore RULE`, on a block or on the call of its module.

_IGNORE = re.compile(rf'(?:#|//|/\*|"//": ")[ \t]*{DIRECTIVE}[ \t]*ignore[ \t]+([a-z-]+(?:[ \t]*,[ \t]*[a-z-]+)*)')


def is_silenced(rule: Rule, block: Address, config: Config, by_calls: bool = True) -> bool:
    calls, type_, name = block_key(block)
    places = [
        (calls, ("resource", type_, name)),
        *((calls[:depth], ("module", call)) for depth, call in enumerate(calls) if by_calls),
    ]
    modules = ((config.modules[at], labels) for at, labels in places if at in config.modules)
    texts = (f"{each.heading}\n{each.text}" for module, labels in modules for _, each in module.blocks.get(labels, ()))
    return any(rule in re.split(r"[\s,]+", rules) for text in texts for rules in _IGNORE.findall(text))
