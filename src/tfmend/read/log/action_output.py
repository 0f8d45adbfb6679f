"""Telling what an action printed from the engine's own lines. It is printed raw, and can look like any of them."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate

from tfmend.lazy import pattern
from tfmend.read.address import ACTION, ADDRESS
from tfmend.read.log.diagnostic import without_layout
from tfmend.read.log.unwrap import BLANK, BREAK

_CALL_START = rf"Action (?:(?P<outcome>started|complete|failed): )?(?P<action>{ACTION})"
CALL = pattern(rf"{_CALL_START} \(triggered by (?:CLI|(?P<trigger>{ADDRESS}))\)(?:$|(?::| -) ?(?P<text>.*))")
LOST_CALL = pattern(rf"\(triggered by |^{_CALL_START}")
_RESOURCE_LINE = pattern(rf"{ADDRESS}(?: \([\w -]+\))?: ")
_INTERRUPT = "Interrupt received."
_HEADING = "Error:Errorwheninvokingaction"
_HOLE = "..."
_LAYOUT = pattern(r"[\s│╷╵\x01]+")


def without_action_output(lines: list[str]) -> list[str]:
    if not any(line.startswith("Action ") for line in lines):
        return [line for line in lines if line != BLANK]
    return [line for line in _without_progress(_with_failures_joined(lines)) if line != BLANK]


def _without_progress(lines: list[str]) -> Iterator[str]:
    said: list[str] | None = None
    starts_below = False
    for line in lines:
        call = CALL.match(line)
        if said is not None and not (call or line.startswith(_INTERRUPT)):
            said.append(line)
            continue
        yield from _engines_among(said or [], starts_below)
        yield line
        said, starts_below = ([], not call["text"]) if call and not call["outcome"] else (None, False)
    yield from _engines_among(said or [], starts_below)


def _engines_among(said: list[str], starts_below: bool) -> list[str]:
    """Other resources' lines amid an action's output. The engine puts no blank line among them."""
    below = next((len(said) - back for back, line in enumerate(reversed(said)) if line == BLANK), 0)
    found = [line for line in said[below:] if line == BREAK or _RESOURCE_LINE.match(line)]
    lost_its_blanks = starts_below and not below
    return [_HOLE] if lost_its_blanks and any(line != BREAK for line in found) else found


def _with_failures_joined(lines: list[str]) -> list[str]:
    """The lines, with each copy of a failed action's text as one. It has no end mark, but its error quotes it."""
    failures = [
        (at, call) for at, line in enumerate(lines) if (call := CALL.match(line)) and call["outcome"] == "failed"
    ]
    if not failures:
        return lines
    squeezed = ["" if line == BLANK else _LAYOUT.sub("", line) for line in lines]
    text, ends = "".join(squeezed), list(accumulate(map(len, squeezed)))
    continued: set[int] = set()
    unquoted: set[int] = set()
    seen: set[str] = set()
    for at, call in failures:
        summary, _, detail = (call["text"] or "").partition(": ")
        quote = _quoted_again(_LAYOUT.sub("", detail or summary), at, lines, squeezed, text, ends)
        if not quote:
            unquoted.add(at)
        elif quote not in seen:
            seen.add(quote)
            for copy in re.finditer(re.escape(quote), text):
                continued.update(range(bisect_right(ends, copy.start()) + 1, bisect_left(ends, copy.end()) + 1))
    joined: list[list[str]] = []
    for at, line in enumerate(lines):
        if at not in continued:
            joined += [[line], [_HOLE]] if at in unquoted else [[line]]
        elif line != BLANK:
            joined[-1].append(without_layout(line).removeprefix("│").strip())
    return [" ".join(parts) for parts in joined]


def _quoted_again(start: str, at: int, lines: list[str], squeezed: list[str], text: str, ends: list[int]) -> str:
    """As much of what follows line `at` as the log repeats further down."""
    parts, end = [start], text.find(start, ends[at]) + len(start)
    if not start or end < len(start):
        return ""
    for number in range(at + 1, len(lines)):
        piece = squeezed[number]
        if piece == _HEADING or CALL.match(lines[number]):
            break
        if not text.startswith(piece, end) or end < ends[number]:
            longer = "".join((*parts, piece))
            if (found := text.find(longer, ends[number])) < 0:
                break
            end = found + len(longer) - len(piece)
        parts.append(piece)
        end += len(piece)
    return "".join(parts)
