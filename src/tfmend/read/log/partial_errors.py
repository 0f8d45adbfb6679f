"""Finding errors that lack the usual `Error:` heading, because a paste cut it off or the engine is older than 0.12.

Such an error helps to explain why a run failed. It is never taken as proof that the run ended.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec import structs

from tfmend.lazy import pattern
from tfmend.read.address import ADDRESS, parse_address
from tfmend.read.log.diagnostic import Heading, PrintedDiagnostic, is_location, unfold, without_output
from tfmend.read.log.run import Diagnostic, PartialError

MAX_LINES = 2000
_FEW_LINES = 5
OLD_HEADING = pattern(r"(?:Error: )?Error (?:applying plan|running plan|refreshing state):(?: *+$| [0-9]++ error)")

_BULLET = pattern(rf"\* ({ADDRESS})(?:\.([0-9]{{1,9}}))?(?: \([\w #]{{1,40}}+\))?: ?(.*)")
_SUBJECT = pattern(rf"(?:[-•] )?({ADDRESS}(?:\.[0-9]{{1,9}})?(?: \([\w #]{{1,40}}+\))?: .*)")
_COUNT = pattern(r"[0-9]++ error(?:\(s\)|s)? occurred")
_FOLDED_BULLET = pattern(r"(?<=\s)(?=\* [\w-]++\.)")
_OLD_FOOTER = ("Terraform does not automatically rollback", "Terraform acquires a state lock")
_OLD_STATE_ERROR = pattern(r"Error (?:releasing the state lock|locking state)|Failed to (?:save|persist) state")
# Wording that is typical of an API's or a provider's error.
_ERROR_LIKE = pattern(
    r"[a-z](?:Exception|Error)\b|\bError:? [a-z0-9]|^(?:│ )?(?:Error:$|[Ee]rror:? \w)|rror: "
    r"|^(?:│ )?(?:ERROR:|Failed to|Unable to) \w|: [45][0-9]{2}:? [A-Z{]"
    r"|(?i:status ?code)[:=] ?[45]"
    r'|Code="|unexpected status [45]|api error |^[A-Z][a-z]++[A-Z][\w.]{3,60}+: \w|deadline exceeded|timeout while'
)
# Words that only hint at an error.
_COMPLAINT = pattern(
    r"(?i)\b(?:error|failed|cannot|could(?: not|n't)|does not|unable to|denied|forbidden|unreachable|invalid"
    r"|timed out|timeout|waiting up to|exists|exceeded|not found)\b"
)
# A line of a snippet or of a plan's diff. It may hold a secret, so it never becomes an error's text.
_VALUES = pattern(r'[│ ]*+(?:[0-9]++:(?: |$)|├|[-+~ ]*+[\w".%#-]++(?: ++= |: .{0,500} => ))|│ *+│')
_COMMAND = pattern(r"Error running command|Command Error:|Output:|error executing \"")


def partial_errors_in(lines: Sequence[str]) -> Iterator[PartialError]:
    """The errors in the unrecognised lines that follow a run's last progress line."""
    lines = [part for line in lines[-MAX_LINES:] for part in _unfolded(line)]
    if old_style := [*_bulleted_errors(list(_with_bullets(lines))), *_state_errors(lines)]:
        yield from (PartialError(_without_secrets(error), True) for error in old_style)
        return
    for block in _between_frames(lines):
        # A long text holds a word such as "failed" by chance. If there are only a few lines, somebody probably pasted
        # them because they are the error.
        if partial_error := _error_in(block, _ERROR_LIKE) or (
            _error_in(block, _COMPLAINT) if len(lines) <= _FEW_LINES else None
        ):
            yield partial_error


def _unfolded(line: str) -> list[str]:
    return _FOLDED_BULLET.split(line) if _COUNT.search(line, 0, 500) else unfold(line)


def _with_bullets(lines: list[str]) -> Iterator[str]:
    """The lines, with `* ` put back before each error. The oldest engines omit it, and Markdown hides it."""
    has_heading = any(map(OLD_HEADING.match, lines))
    for line in lines:
        subject = _SUBJECT.match(line)
        is_error = subject and (has_heading or any(sign.search(line, 0, 600) for sign in (_ERROR_LIKE, _COMPLAINT)))
        yield f"* {subject[1]}" if subject and is_error else line


def _bulleted_errors(lines: list[str]) -> Iterator[Diagnostic]:
    """The errors in the format from before Terraform 0.12, which is `* ADDRESS: TEXT`.

    Each stands under an outer bullet, `* ADDRESS: 1 error(s) occurred:`, and only that outer address names the module.
    """
    starts = [
        (number, match) for number, line in enumerate(lines) if (match := _BULLET.match(line)) and "_" in match[1]
    ]
    outer = None
    for (start, match), end in zip(starts, [*(number for number, _ in starts[1:]), len(lines)], strict=False):
        with suppress(ValueError):
            address = parse_address(match[1] + (f"[{match[2]}]" if match[2] else ""))
            if _COUNT.match(match[3].removeprefix("Error: ")):
                outer = address
                if (text := lines[start + 1 : end]) and text[0].startswith("* "):  # a bullet with no address
                    yield _as_diagnostic([text[0][2:], *text[1:]])._replace(address=address)
                continue
            if outer and (outer.type, outer.name) == (address.type, address.name):
                address = structs.replace(address, module=outer.module)
            yield _as_diagnostic([match[3], *lines[start + 1 : end]])._replace(address=address)


def _state_errors(lines: list[str]) -> Iterator[Diagnostic]:
    start = next((number for number, line in enumerate(lines) if _OLD_STATE_ERROR.match(line)), None)
    if start is not None:
        yield _as_diagnostic(lines[start:])


def _between_frames(lines: list[str]) -> Iterator[list[str]]:
    """The lines in groups, split at the top and the bottom of each error's frame."""
    block: list[str] = []
    for line in [*lines, "╵"]:
        if line in ("╷", "╵"):
            yield block
            block = []
        else:
            block.append(line)


def _error_in(block: list[str], sign: re.Pattern[str]) -> PartialError | None:
    """The error in a group of lines, found by its location or by a line that matches `sign`."""
    for start, line in enumerate(block):
        if is_location(line) or (sign.search(line, 0, 2000) and not _VALUES.match(line)):
            while start and block[start - 1].startswith("│"):
                start -= 1
            if start == 1 and block[1].startswith("│") and not _VALUES.match(block[0]):
                start = 0  # the copy began inside a line, after its bar
            # The line right above a location is the end of the error's summary.
            error = _as_diagnostic(block[max(0, start - is_location(block[start])) :])
            return PartialError(_without_secrets(error), bool(error.address or error.location))
    return None


def _as_diagnostic(lines: list[str]) -> Diagnostic:
    """The lines as one error, with all of their text as its summary."""
    printed = PrintedDiagnostic(Heading(True, "", True, 0, False))
    for line in lines:
        if line.startswith(_OLD_FOOTER) or line in ("╷", "╵"):
            break
        if not _VALUES.match(line):
            printed.feed(line)
    error = printed.diagnostic()
    return error._replace(summary=error.detail or "The error's text is missing.", detail="")


def _without_secrets(error: Diagnostic) -> Diagnostic:
    return without_output(error) if _COMMAND.search(error.summary) else error
