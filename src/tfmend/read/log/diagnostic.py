"""One error or warning as the engines print it, with or without its frame."""

import re
from contextlib import suppress
from typing import NamedTuple

from tfmend.lazy import pattern
from tfmend.read.address import ADDRESS, Address, parse_address
from tfmend.read.config.resource_block import Location
from tfmend.read.log.run import PROVISIONER_ERROR, Diagnostic

MAX_DETAIL_CHARACTERS = 100_000

_WITH = pattern(rf"with (?:(?=.*,$|[\w.]*_)({ADDRESS}),?|\S{{0,300}}provider\[.{{0,300}},)$")
_ON = pattern(r'on (.{1,500}?) line ([0-9]{1,9})(?:, in (?:resource "([\w-]++)" "([\w-]++)":?|.*:)|:)?$')
_SNIPPET = pattern(r"[0-9]+:(?: |$)|[├│]|\(source code not available\)")
_STATE_DUMP = pattern(r'\{\s*+\\?"version\\?":\s*+4\b')
_GLUED = "\x01"
HEADING = pattern(rf"({_GLUED})?( *+)(?:(│)( *+))?(Error|Warning): (.*)")


def with_layout(line: str, margin: str, after_text: bool) -> str:
    """An `Error:` line with the indentation and spacing that unwrapping drops. They tell a heading from text."""
    indentation = margin[len(margin.rstrip()) :].expandtabs()
    return (_GLUED if after_text else "") + " " * len(indentation) + line


def without_layout(line: str) -> str:
    return line.lstrip(_GLUED + " ")


def is_place(line: str) -> bool:
    line = line.removeprefix("│").strip()
    return bool(_WITH.match(line) or _ON.match(line))


class Heading(NamedTuple):
    is_error: bool
    summary: str
    framed: bool
    indentation: int
    glued: bool
    """Whether no blank line is above it."""

    @classmethod
    def of(cls, match: re.Match[str]) -> "Heading":
        glued, margin, bar, gap, severity, summary = match.groups()
        return cls(severity == "Error", summary, bool(bar), len(gap if bar else margin), bool(glued))


class PrintedDiagnostic:
    def __init__(self, heading: Heading, frame_opened: bool = False) -> None:
        self.is_error = heading.is_error
        self.summary = heading.summary
        self.framed = heading.framed
        self._heading = heading
        self._frame_opened = frame_opened
        self.quotes_output = False
        """Whether the provisioner's own output has begun."""
        self.sealed = False
        """Whether nothing more belongs to its text."""
        self._address: Address | None = None
        self._location: Location | None = None
        self._block: Address | None = None
        self._in_snippet = self._has_bars = self._ends_in_text = False
        self._detail: list[str] = []
        self._size = 0

    @property
    def is_provisioner_error(self) -> bool:
        return self.summary.endswith(PROVISIONER_ERROR)

    def holds(self, other: Heading) -> bool:
        """Whether what looks like the next error's heading is a line of this error's text."""
        if not (self.is_error and other.is_error) or self.sealed or self.framed != other.framed:
            return False
        if other.indentation >= self._heading.indentation + 2:
            return True
        # The engines close a frame before the next error, and with no frames they put a blank line above each.
        if self.framed:
            return self._frame_opened or (other.glued and self._ends_in_text and bool(self._location))
        return other.glued and not self._heading.glued

    def is_second_place(self, line: str) -> bool:
        """Whether the line gives a second place. An error has one, so the next error has then begun."""
        return bool(self._location) and is_place(line)

    @property
    def awaits_place(self) -> bool:
        return self.framed and not self._location

    @property
    def is_bare_heading(self) -> bool:
        return not (self.framed or self._detail or self._address or self._location or self.is_provisioner_error)

    def lose_frame(self) -> None:
        """Take it as unframed if only its heading had a bar. A copy may keep that one alone."""
        self.framed &= self._has_bars or self.is_provisioner_error

    def take_back(self) -> None:
        del self._detail[-1:]

    def feed(self, line: str) -> bool:
        """Whether the line is prose, as opposed to source, values or a provisioner's own words."""
        # A pasted error often lacks the bar on its first line.
        self.framed |= line.startswith("│") and not self._location
        self._has_bars |= line.startswith("│")
        line = line.removeprefix("│").strip() if self.framed else line
        self._ends_in_text = False
        if not line or self.sealed or (self._in_snippet and _SNIPPET.match(line)):
            return False  # the snippet is source and values: never a cause, and possibly a secret
        self._in_snippet = False
        if not self._location and (subject := _WITH.match(line)):
            with suppress(ValueError):
                self._address = parse_address(subject[1] or "")
        elif not self._location and (place := _ON.match(line)):
            self._location, self._in_snippet = Location(place[1].replace("\\", "/"), int(place[2])), True
            self._block = Address("", place[3], place[4]) if place[3] else None
        elif self._size < MAX_DETAIL_CHARACTERS:
            self._detail.append(line)
            self._size, self._ends_in_text = self._size + len(line), True
        self.quotes_output |= "Output:" in line
        return not self.is_provisioner_error

    def diagnostic(self) -> Diagnostic:
        text = _tidy(self.summary), _tidy(" ".join(self._detail))
        return Diagnostic(*text, self._address, self._location, self._block)


def without_output(error: Diagnostic) -> Diagnostic:
    """The error without its text, for one whose text may be a provisioner's command or output."""
    return error._replace(summary=f"A {PROVISIONER_ERROR}", detail="Its command and output may be sensitive.")


def _tidy(text: str) -> str:
    return " ".join(_STATE_DUMP.split(text[:MAX_DETAIL_CHARACTERS], 1)[0].split())


# MERGED: Splitting an error that a copy folded onto one line.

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
