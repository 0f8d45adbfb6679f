"""Errors with no heading that today's engines print. They give a cause, and never show that a run ended."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec import structs

from tfmend.lazy import pattern
from tfmend.read.address import ADDRESS, parse_address
from tfmend.read.log.diagnostic import Heading, PrintedDiagnostic, is_place, unfold, without_output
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
_ERROR_LIKE = pattern(
    r"[a-z](?:Exception|Error)\b|\bError:? [a-z0-9]|^(?:│ )?(?:Error:$|[Ee]rror:? \w)|rror: "
    r"|^(?:│ )?(?:ERROR:|Failed to|Unable to) \w|: [45][0-9]{2}:? [A-Z{]"
    r"|(?i:status ?code)[:=] ?[45]"
    r'|Code="|unexpected status [45]|api error |^[A-Z][a-z]++[A-Z][\w.]{3,60}+: \w|deadline exceeded|timeout while'
)
_COMPLAINT = pattern(
    r"(?i)\b(?:error|failed|cannot|could(?: not|n't)|does not|unable to|denied|forbidden|unreachable|invalid"
    r"|timed out|timeout|waiting up to|exists|exceeded|not found)\b"
)
_VALUES = pattern(r'[│ ]*+(?:[0-9]++:(?: |$)|├|[-+~ ]*+[\w".%#-]++(?: ++= |: .{0,500} => ))|│ *+│')
_COMMAND = pattern(r"Error running command|Command Error:|Output:|error executing \"")


def partial_errors_in(lines: Sequence[str]) -> Iterator[PartialError]:
    """The errors in the lines after a run's last progress that no rule took."""
    lines = [part for line in lines[-MAX_LINES:] for part in _apart(line)]
    if old := [*_bullets(list(_with_bullets(lines))), *_state_errors(lines)]:
        yield from (PartialError(_discreet(each), True) for each in old)
        return
    for block in _blocks(lines):
        # A long text has such words by chance. A few lines were picked for them.
        if partial_error := _headless(block, _ERROR_LIKE) or (
            _headless(block, _COMPLAINT) if len(lines) <= _FEW_LINES else None
        ):
            yield partial_error


def _apart(line: str) -> list[str]:
    return _FOLDED_BULLET.split(line) if _COUNT.search(line, 0, 500) else unfold(line)


def _with_bullets(lines: list[str]) -> Iterator[str]:
    """The lines with their bullets put back. The oldest versions print none, and a rendered list loses them."""
    has_heading = any(map(OLD_HEADING.match, lines))
    for line in lines:
        subject = _SUBJECT.match(line)
        is_error = subject and (has_heading or any(sign.search(line, 0, 600) for sign in (_ERROR_LIKE, _COMPLAINT)))
        yield f"* {subject[1]}" if subject and is_error else line


def _bullets(lines: list[str]) -> Iterator[Diagnostic]:
    """Errors before Terraform 0.12: `* ADDRESS: TEXT`, under a bullet that counts them and alone names the module."""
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
                    yield _read([text[0][2:], *text[1:]])._replace(address=address)
                continue
            if outer and (outer.type, outer.name) == (address.type, address.name):
                address = structs.replace(address, module=outer.module)
            yield _read([match[3], *lines[start + 1 : end]])._replace(address=address)


def _state_errors(lines: list[str]) -> Iterator[Diagnostic]:
    start = next((number for number, line in enumerate(lines) if _OLD_STATE_ERROR.match(line)), None)
    if start is not None:
        yield _read(lines[start:])


def _blocks(lines: list[str]) -> Iterator[list[str]]:
    block: list[str] = []
    for line in [*lines, "╵"]:
        if line in ("╷", "╵"):
            yield block
            block = []
        else:
            block.append(line)


def _headless(block: list[str], sign: re.Pattern[str]) -> PartialError | None:
    for start, line in enumerate(block):
        if is_place(line) or (sign.search(line, 0, 2000) and not _VALUES.match(line)):
            while start and block[start - 1].startswith("│"):
                start -= 1
            if start == 1 and block[1].startswith("│") and not _VALUES.match(block[0]):
                start = 0  # the copy began inside a line, after its bar
            # What stands right above a place is the end of the summary.
            error = _read(block[max(0, start - is_place(block[start])) :])
            return PartialError(_discreet(error), bool(error.address or error.location))
    return None


def _read(lines: list[str]) -> Diagnostic:
    printed = PrintedDiagnostic(Heading(True, "", True, 0, False))
    for line in lines:
        if line.startswith(_OLD_FOOTER) or line in ("╷", "╵"):
            break
        if not _VALUES.match(line):
            printed.feed(line)
    error = printed.diagnostic()
    return error._replace(summary=error.detail or "The error's text is missing.", detail="")


def _discreet(error: Diagnostic) -> Diagnostic:
    return without_output(error) if _COMMAND.search(error.summary) else error
