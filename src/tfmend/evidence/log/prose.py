"""What shows in the lines that no other rule took. Spaces are left out, so it does not matter where a line broke."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from tfmend.lazy import pattern

_TRIGGER = pattern(r'bereplacedduetochanges|changesinreplace_triggered_by|reason\\{0,7}":\\{0,7}"replace_triggered_by')
_PROGRESS = pattern(
    r":(?:(?:Creating|Modifying|Destroying)\.\.\.|(?:Creation|Modifications|Destruction)completeafter)"
    r'|"type":"(?:apply_(?:start|complete|errored)|planned_change)"'
)


def _any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile("|".join(re.escape(phrase.replace(" ", "")) for phrase in phrases))


_TARGETING = _any_of("Resource targeting is in effect", "Applied changes may be incomplete")
_OTHER_MODE = _any_of(
    "This is a refresh-only plan",
    "Your infrastructure still matches the configuration",
    "No objects need to be destroyed",
    "Do you really want to destroy all resources",
)


class Signs(NamedTuple):
    trigger: bool
    """Whether it shows the reason that a plan gives for a triggered replacement."""
    progress: bool
    targeting: bool
    other_mode: bool
    """Whether it shows -destroy or -refresh-only."""


def signs_in(lines: Iterable[str]) -> Signs:
    text = "".join(lines).replace(" ", "")
    return Signs(
        trigger=bool(_TRIGGER.search(text)),
        progress=bool(_PROGRESS.search(text)),
        targeting=bool(_TARGETING.search(text)),
        other_mode=bool(_OTHER_MODE.search(text)),
    )
