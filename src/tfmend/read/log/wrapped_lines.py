"""Joining lines that a terminal broke at its width, even inside a word. The copy may have lost spaces at a break."""

import re
from collections.abc import Callable, Iterator
from operator import itemgetter

from tfmend.lazy import pattern
from tfmend.read.address import ADDRESS, NAME, QUOTED

MAX_WIDTH = 1000
_SIGHT = 1000  # how much of a line is looked at to tell what it is

_SUBJECT = rf"{ADDRESS}(?:\ \([\w -]{{1,40}}+\))?"
_VALUE = rf"(?:{QUOTED}|\([a-z ,-]{{1,40}}+\)|null|true|false|-?[0-9.]++)"
_WHOLE = pattern(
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
_TAIL = pattern(r" ?(?:\[(?:[\w.]{1,20}=|[0-9hms]{1,20} elapsed)|-> |# forces|due to|, as req)")
_LEAD = pattern(rf"(?:# )?{_SUBJECT}(?::(?: |$)| (?:will|must|is|has) )")
_START = pattern(
    r"""[│╷╵] | \ {2,}+(?![=\ ]) | \ *+(?:[-+~]|[-+.]/[-+.])\ (?:resource\ |\S++\ ++=) | \{"@
    | (?:Error|Warning|Plan):\ | (?:Apply|Destroy)\ complete! | No\ changes\. | Interrupt\ rec | Two\ interrupts
    | (?:Terraform|OpenTofu)\ v[0-9]
    | \[?(?:\d{4}-\d\d-\d\dT)?\d\d:\d\d:\d\d[\d.Z]{0,12}+\]?(?:\ |$)""",
    re.VERBOSE,
)
_ALIGNED = pattern(r" *+=(?: |$)")

Bare = Callable[[str], str]


def join_hard_wraps(lines: list[str], bare: Bare) -> list[str]:
    """The lines, joined only where that makes one of the engine's whole. `bare` takes the prefixes off a line."""
    width = max(map(len, lines))
    if not 1 < width <= MAX_WIDTH:
        return lines
    # If each break fell after a space, and the copy lost those, no line has the full width.
    mended, joined = max((_joined(lines, each, bare) for each in (width, width + 1)), key=itemgetter(0))
    return joined if mended else lines


def _joined(lines: list[str], width: int, bare: Bare) -> tuple[int, list[str]]:
    """How many lines that width makes whole, and all the lines."""
    joined: list[str] = []
    mended = done = 0
    for first, last in _stretches(lines, width):
        joined += lines[done:first]
        done = last + 1
        for parts in _split([*(line.ljust(width) for line in lines[first:last]), lines[last]], bare):
            joined.append("".join(parts))
            mended += len(parts) > 1 and _was_broken(bare(joined[-1]), len(parts))
    return mended, joined + lines[done:]


def join_stray_ids(lines: list[str]) -> list[str]:
    """The lines, with each stray id put back. A wrap between words has no one width, and most often strands an id."""
    return "\n".join(map(str.rstrip, lines)).replace("\n[id=", " [id=").split("\n")


def _was_broken(line: str, parts: int) -> bool:
    # An error's summary may have several lines of its own, but hardly two that fill the width.
    return bool(_WHOLE.match(line)) or (parts > 2 and line.lstrip("│ ").startswith("Error: "))


def _stretches(lines: list[str], width: int) -> Iterator[tuple[int, int]]:
    """The first and last of each row of lines in which all but the last may go on in the next."""
    first = None
    in_message = False
    for number, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
        full = len(line) >= width - 1  # a space may be lost between words
        # Any number of them may be lost inside a -json message.
        in_message = (in_message or (full and line.startswith('{"@'))) and (full or not line.endswith("}"))
        if following and (in_message or ((full or "=" in following) and _may_go_on(line, following, full))):
            first = number if first is None else first
        elif first is not None:
            yield first, number
            first, in_message = None, False


def _may_go_on(line: str, following: str, full: bool) -> bool:
    if full:
        return not (line.endswith("]") and " [id=" in line)
    return bool(line and _ALIGNED.match(following))  # the spaces that align an equals sign were lost


def _split(parts: list[str], bare: Bare) -> Iterator[list[str]]:
    """The parts, grouped into lines by the text on both sides of each break. A line can fill the width by chance."""
    reach = _SIGHT // len(parts[0]) + 1
    first = 0
    for index in range(1, len(parts)):
        behind = bare("".join(parts[first : min(index, first + reach)]))
        if _ends_here(behind, parts[index - 1], "".join(parts[index : index + reach]), index - first <= reach):
            yield parts[first:index]
            first = index
    yield parts[first:]


def _ends_here(behind: str, last_part: str, ahead: str, all_seen: bool) -> bool:
    if behind.startswith('{"@'):  # a -json message quotes text that looks like anything
        closed = last_part.rstrip().endswith("}") and not ahead.startswith((",", "}", "]", '"', "\\"))
        return closed or ahead.startswith('{"@level"')
    if all_seen and _WHOLE.match(behind):
        return not (_TAIL.match(ahead) or (behind[-1].isdigit() and ahead[0].isdigit()))
    # The end of a broken address looks like a whole one.
    space = " " if last_part.endswith(" ") else ""
    if (lead := _LEAD.match(behind + space + ahead)) and lead.end() > len(behind):
        return False
    return bool(_START.match(ahead) or _LEAD.match(ahead))
