"""Reading one error or warning as the engines print it.

    ╷
    │ Error: creating EC2 Instance: UnauthorizedOperation        the heading, with the summary
    │
    │   with aws_instance.web,                                   the location
    │   on main.tf line 3, in resource "aws_instance" "web":
    │    3: resource "aws_instance" "web" {                      the snippet
    │
    │ You are not authorized to perform this operation.          the detail
    ╵

The frame on the left is missing with -no-color, and often in a paste. A paste can also fold the whole error onto one
line, which `unfold` undoes.
"""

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
_ADDRESS_IN_A_SENTENCE = pattern(rf"(?:changes to|the plan for|an unknown value for) ({ADDRESS})")
_NO_BLANK_ABOVE = "\x01"
HEADING = pattern(rf"({_NO_BLANK_ABOVE})?( *+)(?:(│)( *+))?(Error|Warning): (.*)")

_MAX_FOLDED_LINE = 20_000
_FOLDED_START = pattern(r"(?:╷ ?)?(?:│ *+)?(?:Error: |with )")
_FOLDED_LOCATION = pattern(
    rf"""(?:(?<!\S)(with\ {ADDRESS},)\ ++)?
    (?<!\S)(on\ \S{{1,300}}+\ line\ [0-9]{{1,9}}+(?:,\ in\ \w{{1,20}}+(?>\ "[\w-]{{1,200}}+"){{0,2}}+)?(?::|$))
    \ *+([0-9]{{1,9}}+:\ ++(?:resource|data)\ "[\w-]{{1,200}}+"\ "[\w-]{{1,200}}+"\ \{{)?""",
    re.VERBOSE,
)
_SNIPPET_VALUE = pattern(r"\S++ (?:is|as|has) ")


class Heading(NamedTuple):
    """A line that starts with `Error:` or `Warning:`."""

    is_error: bool
    summary: str
    framed: bool
    indentation: int
    no_blank_above: bool

    @classmethod
    def of(cls, match: re.Match[str]) -> "Heading":
        no_blank_above, margin, bar, gap, severity, summary = match.groups()
        return cls(severity == "Error", summary, bool(bar), len(gap if bar else margin), bool(no_blank_above))


class PrintedDiagnostic:
    """Reads the lines under a heading. `frame_opened` says that the line above the heading was the frame's top."""

    def __init__(self, heading: Heading, frame_opened: bool = False) -> None:
        self.is_error = heading.is_error
        self.summary = heading.summary
        self.framed = heading.framed
        self._heading = heading
        self._frame_opened = frame_opened
        self.quotes_output = False
        """Whether the text has reached `Output:`, after which a provisioner's error quotes the command's output."""
        self.sealed = False
        """Once this is set, further lines are consumed but not added to the text."""
        self._address: Address | None = None
        self._location: Location | None = None
        self._block: Address | None = None
        self._in_snippet = self._has_bars = self._ends_in_text = False
        self._detail: list[str] = []
        self._size = 0

    @property
    def is_provisioner_error(self) -> bool:
        return self.summary.endswith(PROVISIONER_ERROR)

    def contains(self, other: Heading) -> bool:
        """Whether what looks like the next error's heading is a line of this error's text."""
        if not (self.is_error and other.is_error) or self.sealed or self.framed != other.framed:
            return False
        if other.indentation >= self._heading.indentation + 2:
            return True
        # The engines close a frame before the next error, and with no frames they put a blank line above each.
        if self.framed:
            return self._frame_opened or (other.no_blank_above and self._ends_in_text and bool(self._location))
        return other.no_blank_above and not self._heading.no_blank_above

    def is_second_location(self, line: str) -> bool:
        """Whether the line gives a second location. An error has only one, so the next error must have begun."""
        return bool(self._location) and is_location(line)

    @property
    def awaits_location(self) -> bool:
        return self.framed and not self._location

    @property
    def is_bare_heading(self) -> bool:
        """Whether nothing but an unframed heading has been read so far."""
        return not (self.framed or self._detail or self._address or self._location or self.is_provisioner_error)

    def lose_frame(self) -> None:
        """Treat the error as unframed if only its heading had a bar, as happens in some pastes."""
        self.framed &= self._has_bars or self.is_provisioner_error

    def drop_last_line(self) -> None:
        del self._detail[-1:]

    def feed(self, line: str) -> bool:
        """Read the next line. Returns False for a blank line, the snippet, and any line of a provisioner's error."""
        # A pasted error often lacks the bar on its first line.
        self.framed |= line.startswith("│") and not self._location
        self._has_bars |= line.startswith("│")
        line = line.removeprefix("│").strip() if self.framed else line
        self._ends_in_text = False
        if not line or self.sealed or (self._in_snippet and _SNIPPET.match(line)):
            # The snippet shows source and values. It never explains the error, and it may hold a secret.
            return False
        self._in_snippet = False
        if not self._location and (subject := _WITH.match(line)):
            with suppress(ValueError):
                self._address = parse_address(subject[1] or "")
        elif not self._location and (location := _ON.match(line)):
            self._location, self._in_snippet = Location(location[1].replace("\\", "/"), int(location[2])), True
            self._block = Address("", location[3], location[4]) if location[3] else None
        elif self._size < MAX_DETAIL_CHARACTERS:
            self._detail.append(line)
            self._size, self._ends_in_text = self._size + len(line), True
        self.quotes_output |= "Output:" in line
        return not self.is_provisioner_error

    def diagnostic(self) -> Diagnostic:
        text = _tidy(self.summary), _tidy(" ".join(self._detail))
        return Diagnostic(*text, self._address, self._location, self._block)


def with_spacing(line: str, margin: str, after_text: bool) -> str:
    """An `Error:` line with its indentation, and with a mark if there is no blank line above it.

    Unwrapping drops both from other lines. Here they help to tell a new error from an `Error:` inside an error's text.
    """
    indentation = margin[len(margin.rstrip()) :].expandtabs()
    return (_NO_BLANK_ABOVE if after_text else "") + " " * len(indentation) + line


def without_spacing(line: str) -> str:
    """Undo `with_spacing`."""
    return line.lstrip(_NO_BLANK_ABOVE + " ")


def is_location(line: str) -> bool:
    """Whether the line is an error's `with ADDRESS,` or `on FILE line N`."""
    line = line.removeprefix("│").strip()
    return bool(_WITH.match(line) or _ON.match(line))


def instance_named_in(error: Diagnostic) -> Address | None:
    """The instance that the error names in a sentence, as in "When applying changes to aws_instance.web"."""
    if named := _ADDRESS_IN_A_SENTENCE.search(error.detail[:2000]):
        with suppress(ValueError):
            return parse_address(named[1])
    return None


def without_output(error: Diagnostic) -> Diagnostic:
    """The error with its text replaced, for when that text may hold a provisioner's command or output."""
    return error._replace(summary=f"A {PROVISIONER_ERROR}", detail="Its command and output may be sensitive.")


def unfold(line: str) -> list[str]:
    """Split an error that a paste folded onto one line back into its lines. Any other line is returned alone."""
    if len(line) > _MAX_FOLDED_LINE or not _FOLDED_START.match(line):
        return [line]
    if line.count("│") > 2:
        return _split_at_bars(line)
    bar = "│ " if line.startswith("│") else ""
    location = _FOLDED_LOCATION.search(line)
    # A summary can itself end in "on main.tf line 3". Only an address or a block beside that makes it a location.
    if not location or not (location[1] or ", in " in location[2]):
        return [line]
    parts = (line[len(bar) : location.start()], *location.groups(), line[location.end() :])
    return [bar + part.strip() for part in parts if part and part.strip()]


def _tidy(text: str) -> str:
    """The text on one line, cut off where the engine begins to print a state that it could not save."""
    return " ".join(_STATE_DUMP.split(text[:MAX_DETAIL_CHARACTERS], 1)[0].split())


def _split_at_bars(line: str) -> list[str]:
    lines = []
    in_values = False
    for part in filter(None, map(str.strip, re.split("(?=[╷╵])|│", line))):
        # The values under a snippet get their second bar back, so that they are skipped and never reach a report.
        in_values = part.startswith("├") or (in_values and bool(_SNIPPET_VALUE.match(part)))
        lines.append(part if part in "╷╵" else f"│ │ {part}" if in_values else f"│ {part}")
    return lines
