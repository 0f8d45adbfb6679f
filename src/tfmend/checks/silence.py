"""The comment `tfmend:ignore RULE`, on a block or on the call of its module."""

import re

from tfmend.checks.model import Finding
from tfmend.evidence.config.modules import Config, block_key
from tfmend.evidence.config.syntax import DIRECTIVE

_IGNORE = re.compile(rf'(?:#|//|/\*|"//": ")[ \t]*{DIRECTIVE}[ \t]*ignore[ \t]+([a-z-]+(?:[ \t]*,[ \t]*[a-z-]+)*)')


def is_silenced(finding: Finding, config: Config) -> bool:
    calls, type_, name = block_key(finding.block)
    places = [
        (calls, ("resource", type_, name)),
        *((calls[:depth], ("module", call)) for depth, call in enumerate(calls)),
    ]
    modules = ((config.modules[at], labels) for at, labels in places if at in config.modules)
    texts = (
        f"{block.heading}\n{block.text}" for module, labels in modules for _, block in module.blocks.get(labels, ())
    )
    return any(finding.rule in re.split(r"[\s,]+", rules) for text in texts for rules in _IGNORE.findall(text))
