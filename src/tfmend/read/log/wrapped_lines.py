"""Joining lines that a terminal broke at its width, even inside a word.

    aws_instance.web: Creation comp
    lete after 12s [id=i-0abc]

The terminal's width is taken from the longest line. A line can also fill that width by chance, and a copy may have lost
the spaces at a break, so the text on both sides of each break decides whether to join.
"""

import re
from collections.abc import Callable, Iterator
from operator import itemgetter

from tfmend.lazy import pattern
from tfmend.read.address import ADDRESS, NAME, QUOTED

MAX_WIDTH = 1000
_MAX_EXAMINED = 1000
"""How many characters of a line are examined to tell what kind of line it is."""

_SUBJECT = rf"{ADDRESS}(?:\ \([\w -]{{1,40}}+\))?"
_VALUE = rf"(?:{QUOTED}|\([a-z ,-]{{1,40}}+\)|null|true|false|-?[0-9.]++)"
# The engine's lines whose end can be recognised.
_WHOLE_LINE = pattern(
    rf"""{_SUBJECT}:\ (?:[A-Z][\w '-]{{1,60}}+\.\.\.|[A-Z]\w++\ complete\ after\ [0-9hms.]++(?<=s))(?:\ \[.*\])?$
    | \#\ {_SUBJECT}\ (?:will|must|is\ tainted,\ so)\b.{{0,60}}
      \ (?:replace_triggered_by|requested|in-place|created|destroyed|replaced)$
    | [-+~]\ (?:{NAME}|{QUOTED})\ ++=\ {_VALUE}(?:\ ->\ {_VALUE})?(?:\ \#\ forces\ replacement)?$
    | (?:[-+]/)?[-+~]\ resource\ {QUOTED}\ {QUOTED}\ \{{$
    | (?:Plan:|(?:Apply|Destroy)\ complete!)\ .{{0,120}}\.$
    | \{{"@level".*(?:"type":"\w++"|"ui":"[0-9.]++")\}}$""",
    re.VERBOSE,
)
# What may still follow a line that looks whole.
_CONTINUATION = pattern(r" ?(?:\[(?:[\w.]{1,20}=|[0-9hms]{1,20} elapsed)|-> |# forces|due to|, as req)")
_ADDRESS_AT_START = pattern(rf"(?:# )?{_SUBJECT}(?::(?: |$)| (?:will|must|is|has) )")
_LINE_START = pattern(
    r"""[│╷╵] | \ {2,}+(?![=\ ]) | \ *+(?:[-+~]|[-+.]/[-+.])\ (?:resource\ |\S++\ ++=) | \{"@
    | (?:Error|Warning|Plan):\ | (?:Apply|Destroy)\ complete! | No\ changes\. | Interrupt\ rec | Two\ interrupts
    | (?:Terraform|OpenTofu)\ v[0-9]
    | \[?(?:\d{4}-\d\d-\d\dT)?\d\d:\d\d:\d\d[\d.Z]{0,12}+\]?(?:\ |$)""",
    re.VERBOSE,
)
_EQUALS_AT_START = pattern(r" *+=(?: |$)")

StripPrefixes = Callable[[str], str]
"""A function that takes the known prefixes, such as timestamps, off a line."""


def join_hard_wraps(lines: list[str], strip_prefixes: StripPrefixes) -> list[str]:
    """The lines with their breaks joined, or unchanged if joining would restore none of the engine's lines."""
    width = max(map(len, lines))
    if not 1 < width <= MAX_WIDTH:
        return lines
    # If every break fell after a space, and the copy lost those spaces, the real width is one more than the longest
    # line.
    mended, joined = max((_joined(lines, guess, strip_prefixes) for guess in (width, width + 1)), key=itemgetter(0))
    return joined if mended else lines


def join_stray_ids(lines: list[str]) -> list[str]:
    """The lines, with each `[id=...]` that starts a line put back on the line above.

    A wrap between words leaves no fixed width to go by, and most often moves just the id to the next line.
    """
    return "\n".join(map(str.rstrip, lines)).replace("\n[id=", " [id=").split("\n")


def _joined(lines: list[str], width: int, strip_prefixes: StripPrefixes) -> tuple[int, list[str]]:
    """Join the lines for a terminal of this width. Returns how many of the engine's lines that restored, and the
    result.
    """
    joined: list[str] = []
    mended = done = 0
    for first, last in _stretches(lines, width):
        joined += lines[done:first]
        done = last + 1
        for parts in _split([*(line.ljust(width) for line in lines[first:last]), lines[last]], strip_prefixes):
            joined.append("".join(parts))
            mended += len(parts) > 1 and _was_broken(strip_prefixes(joined[-1]), len(parts))
    return mended, joined + lines[done:]


def _was_broken(line: str, parts: int) -> bool:
    """Whether a line that was joined from this many parts is clearly one line of the engine's."""
    # An error's summary can really have several lines, but is unlikely to have two in a row that fill the width.
    return bool(_WHOLE_LINE.match(line)) or (parts > 2 and line.lstrip("│ ").startswith("Error: "))


def _stretches(lines: list[str], width: int) -> Iterator[tuple[int, int]]:
    """The first and last index of each group of lines in which every line but the last may continue on the next."""
    first = None
    in_message = False
    for number, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
        full = len(line) >= width - 1  # a space may be lost between words
        # Inside a -json message any number of spaces may be lost, so even a short line may continue.
        in_message = (in_message or (full and line.startswith('{"@'))) and (full or not line.endswith("}"))
        if following and (in_message or ((full or "=" in following) and _may_go_on(line, following, full))):
            first = number if first is None else first
        elif first is not None:
            yield first, number
            first, in_message = None, False


def _may_go_on(line: str, following: str, full: bool) -> bool:
    if full:
        return not (line.endswith("]") and " [id=" in line)
    return bool(line and _EQUALS_AT_START.match(following))  # the spaces that align an equals sign were lost


def _split(parts: list[str], strip_prefixes: StripPrefixes) -> Iterator[list[str]]:
    """Group the parts of a stretch into the lines that they came from, judging by the text around each break."""
    reach = _MAX_EXAMINED // len(parts[0]) + 1
    first = 0
    for index in range(1, len(parts)):
        behind = strip_prefixes("".join(parts[first : min(index, first + reach)]))
        if _ends_here(behind, parts[index - 1], "".join(parts[index : index + reach]), index - first <= reach):
            yield parts[first:index]
            first = index
    yield parts[first:]


def _ends_here(behind: str, last_part: str, ahead: str, all_seen: bool) -> bool:
    """Whether a line really ends between the text `behind` and the text `ahead`.

    `all_seen` is False if `behind` is only the start of a very long line.
    """
    if behind.startswith('{"@'):  # a -json message quotes text that looks like anything
        closed = last_part.rstrip().endswith("}") and not ahead.startswith((",", "}", "]", '"', "\\"))
        return closed or ahead.startswith('{"@level"')
    if all_seen and _WHOLE_LINE.match(behind):
        return not (_CONTINUATION.match(ahead) or (behind[-1].isdigit() and ahead[0].isdigit()))
    # The second half of a broken address looks like a whole address, so first test whether one spans the break.
    space = " " if last_part.endswith(" ") else ""
    if (lead := _ADDRESS_AT_START.match(behind + space + ahead)) and lead.end() > len(behind):
        return False
    return bool(_LINE_START.match(ahead) or _ADDRESS_AT_START.match(ahead))
