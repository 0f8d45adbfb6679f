"""Removing what actions printed from a log.

The engine passes on an action's output with no prefix, so that output can look like any of the engine's own lines. An
action that runs `terraform apply` itself, for example, prints progress lines that must not count for this run.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate

from tfmend.lazy import pattern
from tfmend.read.address import ACTION, ADDRESS
from tfmend.read.log.diagnostic import without_spacing
from tfmend.read.log.unwrap import BLANK, BREAK

_CALL_START = rf"Action (?:(?P<outcome>started|complete|failed): )?(?P<action>{ACTION})"
CALL = pattern(rf"{_CALL_START} \(triggered by (?:CLI|(?P<trigger>{ADDRESS}))\)(?:$|(?::| -) ?(?P<text>.*))")
"""The engine's line about an action. With no `outcome`, the line introduces the action's output."""
CALL_PHRASE = pattern(rf"\(triggered by |^{_CALL_START}")
"""Finds a piece of such a line that was wrapped or masked."""
_RESOURCE_LINE = pattern(rf"{ADDRESS}(?: \([\w -]+\))?: ")
_INTERRUPT = "Interrupt received."
_HEADING = "Error:Errorwheninvokingaction"
_HOLE = "..."
"""A line that tells the text reader that lines may be missing here."""
_LAYOUT = pattern(r"[\s│╷╵\x01]+")


def without_action_output(lines: list[str]) -> list[str]:
    """The lines without the output of actions, and without blank lines."""
    if not any(line.startswith("Action ") for line in lines):
        return [line for line in lines if line != BLANK]
    return [line for line in _without_printed_text(_with_failures_joined(lines)) if line != BLANK]


def _without_printed_text(lines: list[str]) -> Iterator[str]:
    """Drop the lines between the start of an action's output and the engine's next line about an action."""
    output: list[str] | None = None
    starts_below = False
    for line in lines:
        call = CALL.match(line)
        if output is not None and not (call or line.startswith(_INTERRUPT)):
            output.append(line)
            continue
        yield from _engine_lines_among(output or [], starts_below)
        yield line
        output, starts_below = ([], not call["text"]) if call and not call["outcome"] else (None, False)
    yield from _engine_lines_among(output or [], starts_below)


def _engine_lines_among(output: list[str], starts_below: bool) -> list[str]:
    """The engine's lines about other resources, among the lines that follow the start of an action's output.

    The engine prints no blank line between its own lines, so only those after the last blank line can be the engine's.
    `starts_below` says that the output began on a line of its own. If there is no blank line even then, the log has
    lost its blank lines, and the engine's lines cannot be told from the action's.
    """
    after_last_blank = next((len(output) - back for back, line in enumerate(reversed(output)) if line == BLANK), 0)
    engine_lines = [line for line in output[after_last_blank:] if line == BREAK or _RESOURCE_LINE.match(line)]
    lost_its_blanks = starts_below and not after_last_blank
    return [_HOLE] if lost_its_blanks and any(line != BREAK for line in engine_lines) else engine_lines


def _with_failures_joined(lines: list[str]) -> list[str]:
    """The lines, with a failed action's message joined into one line wherever the message appears.

    Nothing marks the end of the message after `Action failed:`. But the engine's error quotes the message further down,
    so the message is as long as the text that is repeated.
    """
    failures = [
        (number, call)
        for number, line in enumerate(lines)
        if (call := CALL.match(line)) and call["outcome"] == "failed"
    ]
    if not failures:
        return lines
    squeezed = ["" if line == BLANK else _LAYOUT.sub("", line) for line in lines]
    text, ends = "".join(squeezed), list(accumulate(map(len, squeezed)))
    continued: set[int] = set()
    unquoted: set[int] = set()
    seen: set[str] = set()
    for number, call in failures:
        summary, _, detail = (call["text"] or "").partition(": ")
        quote = _quoted_again(_LAYOUT.sub("", detail or summary), number, lines, squeezed, text, ends)
        if not quote:
            unquoted.add(number)
        elif quote not in seen:
            seen.add(quote)
            for copy in re.finditer(re.escape(quote), text):
                continued.update(range(bisect_right(ends, copy.start()) + 1, bisect_left(ends, copy.end()) + 1))
    joined: list[list[str]] = []
    for number, line in enumerate(lines):
        if number not in continued:
            joined += [[line], [_HOLE]] if number in unquoted else [[line]]
        elif line != BLANK:
            joined[-1].append(without_spacing(line).removeprefix("│").strip())
    return [" ".join(parts) for parts in joined]


def _quoted_again(start: str, at: int, lines: list[str], squeezed: list[str], text: str, ends: list[int]) -> str:
    """The longest text that begins with `start` on line `at` and that the log repeats further down.

    `squeezed` holds the lines without spaces and frames, `text` is those lines joined, and `ends` holds the offset in
    `text` at which each line ends. The result is squeezed too.
    """
    parts, end = [start], text.find(start, ends[at]) + len(start)
    if not start or end < len(start):
        return ""
    for number in range(at + 1, len(lines)):
        piece = squeezed[number]
        if piece == _HEADING or CALL.match(lines[number]):
            break
        if not text.startswith(piece, end) or end < ends[number]:
            longer = "".join((*parts, piece))
            if (offset := text.find(longer, ends[number])) < 0:
                break
            end = offset + len(longer) - len(piece)
        parts.append(piece)
        end += len(piece)
    return "".join(parts)
