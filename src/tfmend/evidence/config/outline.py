"""Cutting HCL into its arguments and blocks, one level at a time, so that only the blocks that matter are read."""

from collections.abc import Iterator
from typing import NamedTuple

from tfmend.address import NAME, QUOTED, unquote
from tfmend.evidence.config.tokens import NEWLINE, UnbalancedError, tokens
from tfmend.lazy import pattern

_NAME = pattern(NAME)
_LABEL = pattern(rf"{NAME}|{QUOTED}")
_OPERATORS = frozenset(("+", "-", "*", "/", "%", "<", ">", "<=", ">=", "==", "!=", "!", "&", "|", "?", ":", "."))
_NEVER_IN_A_VALUE = frozenset("=,;'`^~$@\\)]}")


class Piece(NamedTuple):
    labels: tuple[str, ...]
    """The block's type, then its labels."""
    line: int
    text: str
    """The block's body, with its braces."""


class Assignment(NamedTuple):
    name: str
    line: int
    source: str


def outline(text: str) -> Iterator[Piece]:
    """A file's top-level blocks."""
    return (each for each in statements(text) if isinstance(each, Piece))


def statements(text: str, line: int = 1) -> Iterator[Piece | Assignment]:
    """The arguments and blocks of one level. Raises UnbalancedError at anything else."""
    counted = 0
    for start, end, row in _rows(text, line):
        line, counted = line + text.count("\n", counted, start[0]), start[0]
        if len(row) > 2 and row[1] == "=" and _NAME.fullmatch(row[0]) and _is_value(row[2:]):
            yield Assignment(row[0], line, text[start[2] : end])
        elif len(row) > 1 and row[-1][0] == "{" and all(map(_LABEL.fullmatch, row[:-1])):
            yield Piece(tuple(map(_label, row[:-1])), line, row[-1])
        else:
            raise UnbalancedError(line)


def _rows(text: str, first_line: int) -> Iterator[tuple[list[int], int, list[str]]]:
    """For each statement: where its tokens start, where the last one ends, and the tokens."""
    starts: list[int] = []
    row: list[str] = []
    for start, token in tokens(text + NEWLINE, first_line):
        if token != NEWLINE:
            starts.append(start)
            row.append(token)
        elif row:
            yield starts, starts[-1] + len(row[-1]), row
            starts, row = [], []


def _is_value(row: list[str]) -> bool:
    """Whether operands and operators take turns outside brackets. An index or a call may follow an operand."""
    after_operand = False
    for token in row:
        is_operand = token not in _OPERATORS
        if token in _NEVER_IN_A_VALUE or (after_operand and is_operand and token[0] not in "[("):
            return False
        after_operand = is_operand or (token == "*" and not after_operand)  # the splat in `list.*`
    return after_operand


def _label(token: str) -> str:
    return unquote(token) if "\\" in token else token.strip('"')
