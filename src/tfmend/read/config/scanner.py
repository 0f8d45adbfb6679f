"""Cutting HCL into blocks and arguments, without parsing any expression.

`statements` cuts one level at a time, so only the blocks that matter are ever looked into. It works on coarse tokens: a
string, a heredoc, or a pair of brackets with everything inside is a single token. So `tags = merge(a, { b = 1 })` has
the four tokens `tags`, `=`, `merge` and `(a, { b = 1 })`.

This is about twenty times as fast as parsing whole files with python-hcl2, which also refuses some valid ones.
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
    """A pattern that skips code up to the next of these brackets, or the next template, heredoc or `/*` comment."""
    passed = rf'[^"#/<{brackets}]++|{_PLAIN_STRING}|{_COMMENT}|/(?!\*)|(?!{_HEREDOC})<'
    return pattern(rf"(?>{passed})*+(?P<mark>{_OPENER}|[{brackets}]|\Z)")


# For each closing mark that `_end_of` can be waiting for, the pattern that finds the next mark of interest. Inside
# braces, other kinds of bracket are skipped. That is quick, and a stray bracket then spoils only its own block.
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
_NAME = pattern(NAME)
_LABEL = pattern(rf"{NAME}|{QUOTED}")
_OPERATORS = frozenset(("+", "-", "*", "/", "%", "<", ">", "<=", ">=", "==", "!=", "!", "&", "|", "?", ":", "."))
_NEVER_IN_A_VALUE = frozenset("=,;'`^~$@\\)]}")


class UnbalancedError(ValueError):
    """The HCL cannot be cut into tokens or statements. The error never quotes the source, which may hold a secret."""

    def __init__(self, line: int) -> None:
        self.line = line


class RawBlock(NamedTuple):
    """A block whose body is still text."""

    labels: tuple[str, ...]
    """The block's type, then its labels."""
    line: int
    text: str
    """The block's body, with its braces."""


class Assignment(NamedTuple):
    """An argument whose value is still text."""

    name: str
    line: int
    source: str


def outline(text: str) -> Iterator[RawBlock]:
    """A file's top-level blocks."""
    return (statement for statement in statements(text) if isinstance(statement, RawBlock))


def statements(text: str, line: int = 1) -> Iterator[RawBlock | Assignment]:
    """The arguments and blocks directly in a file or a body. Raises UnbalancedError if the text holds anything else."""
    counted = 0
    for start, end, row in _rows(text, line):
        line, counted = line + text.count("\n", counted, start[0]), start[0]
        if len(row) > 2 and row[1] == "=" and _NAME.fullmatch(row[0]) and _is_value(row[2:]):
            yield Assignment(row[0], line, text[start[2] : end])
        elif len(row) > 1 and row[-1][0] == "{" and all(map(_LABEL.fullmatch, row[:-1])):
            yield RawBlock(tuple(map(_label, row[:-1])), line, row[-1])
        else:
            raise UnbalancedError(line)


def tokens(text: str, first_line: int = 1) -> Iterator[tuple[int, str]]:
    """Each token with its offset in the text. Spaces and comments are skipped, and a newline is a token."""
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
    """The tokens of an expression, without offsets and without newlines."""
    return [token for _, token in tokens(text) if token != NEWLINE]


def dotted_names(code: str) -> Iterator[tuple[str, int]]:
    """The start of each possible reference, such as `var` in `var.size`, also inside string templates.

    Each is given as a piece of code and an offset in that piece. The piece is all of `code`, or one interpolation.
    """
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
    """The offset just after the `closer` of the bracket, string, comment or heredoc that is open at `position`.

    Returns 0 if it is never closed. A heredoc's closer is its marker, such as EOT.
    """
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
    """Whether the tokens can be one expression: operands and operators alternate, apart from an index or a call."""
    after_operand = False
    for token in row:
        is_operand = token not in _OPERATORS
        if token in _NEVER_IN_A_VALUE or (after_operand and is_operand and token[0] not in "[("):
            return False
        after_operand = is_operand or (token == "*" and not after_operand)  # the splat in `list.*`
    return after_operand


def _label(token: str) -> str:
    return unquote(token) if "\\" in token else token.strip('"')
