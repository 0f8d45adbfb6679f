"""HCL as a row of tokens, in which a string, a heredoc or a pair of brackets with all that it holds is one.

Expressions are never evaluated, so only where each ends matters. No new operator or function can make one unreadable.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tfmend.lazy import pattern
from tfmend.read.address import NAME, QUOTED, unquote

NEWLINE = "\n"

_PLAIN_STRING = r'"(?>[^"\\$%\n]++|\\.)*+"'
_HEREDOC = rf"<<-?{NAME}\r?\n"
_OPENER = rf'"|/\*|{_HEREDOC}'
_COMMENT = r"(?:#|//)[^\n]*+"
_TOKEN = pattern(
    rf"(?>[^\S\n]++|{_COMMENT})*+"
    rf"(?:(?P<whole>\n|{NAME}|{_PLAIN_STRING}|[0-9]++(?:[eE][+-]?[0-9]++)?|[=!<>]=)"
    rf"|(?P<opener>{_OPENER}|[(\[{{])|(?P<other>.)|\Z)"
)


def _next_in_code(brackets: str) -> re.Pattern[str]:
    passed = rf'[^"#/<{brackets}]++|{_PLAIN_STRING}|{_COMMENT}|/(?!\*)|(?!{_HEREDOC})<'
    return pattern(rf"(?>{passed})*+(?P<mark>{_OPENER}|[{brackets}]|\Z)")


# What to stop at, by the mark that will close the innermost open thing. Inside braces other brackets are passed over,
# which is quick and keeps a stray one from spoiling more than its block.
_INSIDE = {
    "}": _next_in_code("{}"),
    "]": _next_in_code(r"{}\[\]"),
    ")": _next_in_code("{}()"),
    '"': re.compile(r'(?P<mark>\\.|\$\$\{|%%\{|[$%]\{|["\n])'),
    "*/": re.compile(r"(?P<mark>\*/)"),
}
_IN_HEREDOC = pattern(rf"(?P<mark>\$\$\{{|%%\{{|[$%]\{{|^[^\S\n]*+{NAME}[^\S\n]*+$)", re.MULTILINE)
_DOTTED_NAME = pattern(
    rf'(?>[^\w"#/<.]++|{_PLAIN_STRING}|{_COMMENT}|\.\.\.|\.\s*+[\w-]*+|\w[\w-]*+(?!\s*+\.)|/(?!\*)|(?!{_HEREDOC})<)*+'
    rf"(?:(?P<opener>{_OPENER})|(?P<name>\w[\w-]*+)|\Z)"
)
_INTERPOLATION = pattern(r"\$\$\{|%%\{|(?P<opener>[$%]\{)")
_CLOSERS = {"{": "}", "${": "}", "%{": "}", "[": "]", "(": ")", '"': '"', "/*": "*/"}


class UnbalancedError(ValueError):
    """HCL that cannot be cut into tokens or statements. It never quotes the source, which may hold a secret."""

    def __init__(self, line: int) -> None:
        self.line = line


def tokens(text: str, first_line: int = 1) -> Iterator[tuple[int, str]]:
    """Each token with its offset, without spaces and comments."""
    position = 0
    while (match := _TOKEN.match(text, position)) and (kind := match.lastgroup):
        start, position = match.span(kind)
        if kind == "opener":
            position = _end_of(text, _closer(match[kind]), position)
            if not position:
                raise UnbalancedError(first_line + text.count("\n", 0, start))
            if match[kind] == "/*":
                continue
        yield start, text[start:position]


def words(text: str) -> list[str]:
    """The tokens of an expression, where a newline means nothing."""
    return [token for _, token in tokens(text) if token != NEWLINE]


def dotted_names(code: str) -> Iterator[tuple[str, int]]:
    """Each name that has a dot after it and none before, as the code that holds it and where it starts there."""
    pending = [code]
    while pending:
        text, position = pending.pop(), 0
        while (match := _DOTTED_NAME.match(text, position)) and match.lastgroup:
            position = match.end()
            if match["name"]:
                yield text, match.start("name")
                continue
            end = _end_of(text, _closer(match["opener"]), position) or len(text)
            if match["opener"] != "/*":
                pending += interpolations(text[position:end])
            position = end


def interpolations(template: str) -> Iterator[str]:
    """The code inside each `${ }` and `%{ }`."""
    position = 0
    while match := _INTERPOLATION.search(template, position):
        position = match.end()
        if match["opener"] and (end := _end_of(template, "}", position)):
            yield template[position : end - 1].strip("~")
            position = end


def _end_of(text: str, closer: str, position: int) -> int:
    """Where the thing that is open at `position` ends, or 0 if it does not. A heredoc's closer is its marker."""
    closers = [closer]
    while match := _INSIDE.get(closers[-1], _IN_HEREDOC).search(text, position):
        mark, position = match["mark"], match.end()
        if mark.strip() == closers[-1]:
            closers.pop()
            if not closers:
                return position
        elif mark in _CLOSERS or mark.startswith("<<"):
            closers.append(_closer(mark))
        elif mark in ("}", NEWLINE, ""):
            break
    return 0


def _closer(opener: str) -> str:
    return _CLOSERS.get(opener) or opener.lstrip("<-").rstrip()


# MERGED: Cutting HCL into its arguments and blocks, one level at a time, so that only the blocks that matter are read.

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
