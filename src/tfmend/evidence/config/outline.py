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
    open_marks: list[str] = []
    header: list[str] = []
    position = header_from = counted = body = 0
    line = 1
    while match := (_IN_STRING if open_marks[-1:] == ['"'] else _IN_CODE).search(text, position):
        token, position = match[0], match.end()
        if open_marks[-1:] == ['"']:
            if token == '"':
                open_marks.pop()
            elif token in ("${", "%{"):
                open_marks.append("{")
        elif token == "/*" or token.startswith(("#", "//")):
            if token == "/*":
                position = text.find("*/", position) + 2
                if position == 1:
                    raise UnbalancedError(line)
            if not open_marks:
                header += _WORD.findall(text, header_from, match.start())
                header_from = position
        elif token.startswith("<<"):
            end = re.compile(rf"^[ \t]*+{match[1]}[ \t\r]*+$", re.MULTILINE).search(text, position)
            if not end:
                raise UnbalancedError(line)
            position = end.end()
        elif token in ('"', "{"):
            if not open_marks:
                header += _WORD.findall(text, header_from, match.start())
                line, counted, body = line + text.count("\n", counted, position), position, match.start()
            open_marks.append(token)
        elif token == "}":
            if not open_marks:
                raise UnbalancedError(line)
            open_marks.pop()
            if not open_marks:
                yield Piece(tuple(header), line, text[body:position])
                header, header_from = [], position
    if open_marks:
        raise UnbalancedError(line)
