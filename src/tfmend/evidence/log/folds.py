"""Splitting an error that a copy folded onto one line."""

import re

from tfmend.address import ADDRESS
from tfmend.lazy import pattern

_MAX_LINE = 20_000
_START = pattern(r"(?:╷ ?)?(?:│ *+)?(?:Error: |with )")
_PLACE = pattern(
    rf"""(?:(?<!\S)(with\ {ADDRESS},)\ ++)?
    (?<!\S)(on\ \S{{1,300}}+\ line\ [0-9]{{1,9}}+(?:,\ in\ \w{{1,20}}+(?>\ "[\w-]{{1,200}}+"){{0,2}}+)?(?::|$))
    \ *+([0-9]{{1,9}}+:\ ++(?:resource|data)\ "[\w-]{{1,200}}+"\ "[\w-]{{1,200}}+"\ \{{)?""",
    re.VERBOSE,
)
_VALUE = pattern(r"\S++ (?:is|as|has) ")


def unfold(line: str) -> list[str]:
    if len(line) > _MAX_LINE or not _START.match(line):
        return [line]
    if line.count("│") > 2:
        return _at_bars(line)
    bar = "│ " if line.startswith("│") else ""
    place = _PLACE.search(line)
    # A summary may well end "on main.tf line 3", but not with an address or a block beside it.
    if not place or not (place[1] or ", in " in place[2]):
        return [line]
    parts = (line[len(bar) : place.start()], *place.groups(), line[place.end() :])
    return [bar + part.strip() for part in parts if part and part.strip()]


def _at_bars(line: str) -> list[str]:
    lines = []
    in_values = False
    for part in filter(None, map(str.strip, re.split("(?=[╷╵])|│", line))):
        # The values under a snippet have a second bar, which keeps them out of the report.
        in_values = part.startswith("├") or (in_values and bool(_VALUE.match(part)))
        lines.append(part if part in "╷╵" else f"│ │ {part}" if in_values else f"│ {part}")
    return lines
