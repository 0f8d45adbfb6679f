"""Cutting an HCL file into its top-level blocks, so that only those that matter are parsed.

python-hcl2 reads a few thousand lines a second and rejects the odd valid file. Cutting first keeps
a large module quick, and keeps a rejection to one block.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_IN_CODE = re.compile(r'"(?:[^"\\$%\n]++|\\.)*+"|["{}]|(?:#|//)[^\n]*|/\*|<<-?([^\W\d][\w-]*+)\r?\n')
_IN_STRING = re.compile(r'\\.|\$\$\{|%%\{|[$%]\{|"')
_WORD = re.compile(r"[\w-]+")


class Piece(NamedTuple):
    labels: tuple[str, ...]
    """The block's type, then its labels."""
    line: int
    text: str


class UnbalancedError(Exception):
    def __init__(self, line: int) -> None:
        self.line = line


def outline(text: str) -> Iterator[Piece]:
    header: list[str] = []
    position = header_from = counted = 0
    line = 1
    while match := _IN_CODE.search(text, position):
        token = match[0]
        if token == "}":
            raise UnbalancedError(line)
        if token in ('"', "{"):
            line, counted = line + text.count("\n", counted, match.end()), match.end()
        position = _end_of(text, match, line)
        if token == "{":
            yield Piece(
                (*header, *_WORD.findall(text, header_from, match.start())), line, text[match.start() : position]
            )
            header, header_from = [], position
        elif token[0] in "#/":
            header += _WORD.findall(text, header_from, match.start())
            header_from = position


def _end_of(text: str, first: re.Match[str], line: int) -> int:
    open_marks: list[str] = []
    match: re.Match[str] | None = first
    while match:
        token, position = match[0], match.end()
        if token == "}" or (token == '"' and open_marks[-1:] == ['"']):
            open_marks.pop()
        elif token in ('"', "{", "${", "%{"):
            open_marks.append(token[-1])
        elif token == "/*" or token.startswith("<<"):
            closing = r"\*/" if token == "/*" else rf"^[ \t]*+{match[1]}[ \t\r]*+$"
            if not (end := re.compile(closing, re.MULTILINE).search(text, position)):
                break
            position = end.end()
        if not open_marks:
            return position
        match = (_IN_STRING if open_marks[-1] == '"' else _IN_CODE).search(text, position)
    raise UnbalancedError(line)
