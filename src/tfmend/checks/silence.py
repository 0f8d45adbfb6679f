"""The comment `tfmend:ignore RULE`, on a block or on the call of its module."""

import re

from tfmend.address import Address
from tfmend.checks.model import Rule
from tfmend.evidence.config.modules import Config, block_key
from tfmend.evidence.config.syntax import DIRECTIVE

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
