"""What a rule reports, and the comment `# tfmend:ignore RULE` that silences it."""

import re
from enum import StrEnum
from typing import NamedTuple

from tfmend.read.address import Address
from tfmend.read.config.modules import Config, block_key
from tfmend.read.config.resource_block import Location
from tfmend.read.config.syntax import DIRECTIVE
from tfmend.report.report import ADD_TRIPWIRES

_IGNORE = re.compile(rf'(?:#|//|/\*|"//": ")[ \t]*{DIRECTIVE}[ \t]*ignore[ \t]+([a-z-]+(?:[ \t]*,[ \t]*[a-z-]+)*)')


class Rule(StrEnum):
    """The rules, by the names that users see. Each has a module in rules/ and a page in docs/rules/."""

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
    """What the user should do about a finding."""

    text: str
    snippet: str = ""
    """HCL to paste. It is built from names alone, since an expression from the configuration may hold a secret."""


ADD_WIRES = Fix(ADD_TRIPWIRES)


class Finding(NamedTuple):
    """One problem with one resource block."""

    rule: Rule
    severity: Severity
    block: Address
    """The block's address, with its module path and without instance keys."""
    location: Location
    message: str
    fix: Fix
    instances: tuple[Address, ...] = ()
    """The instances concerned, for a finding about a plan."""
    origin: Location | None = None
    """The block from which this one inherits create_before_destroy, if it does."""


def is_silenced(rule: Rule, block: Address, config: Config, by_calls: bool = True) -> bool:
    """Whether a `tfmend:ignore` comment names the rule, inside the block or right above it.

    With `by_calls`, a comment on a `module` block that leads to the block counts too.
    """
    calls, type_, name = block_key(block)
    places = [
        (calls, ("resource", type_, name)),
        *((calls[:depth], ("module", call)) for depth, call in enumerate(calls) if by_calls),
    ]
    modules = ((config.modules[at], labels) for at, labels in places if at in config.modules)
    texts = (
        f"{written.heading}\n{written.text}"
        for module, labels in modules
        for _, written in module.blocks.get(labels, ())
    )
    return any(rule in re.split(r"[\s,]+", rules) for text in texts for rules in _IGNORE.findall(text))
