"""Writing lines to a terminal, a pipe or a CI log."""

import re
import textwrap
from collections.abc import Iterable
from typing import NamedTuple

from tfmend.text import printable

# CI runners obey these wherever they come from. The escape is HCL's own, so an address still means the same.
_CI_COMMAND = re.compile(
    r"(?<=#)#(?=(?:vso|teamcity)?\[)|:(?=:(?:error|warning|notice|debug|group|endgroup|echo|set-|add-|save-|stop-))"
)


class Line(NamedTuple):
    text: str = ""
    style: str = ""
    indent: str = ""
    hang: str | None = None
    """The indent of the lines that it wraps onto. None for a line that must stay whole, such as a command."""
    tag: str = ""
    tag_style: str = ""


def prose(text: str, indent: str = "", style: str = "") -> Line:
    return Line(text, style, indent, indent)


def inert(text: str) -> str:
    return _CI_COMMAND.sub(lambda found: f"\\u{ord(found[0]):04x}", printable(text))


def show(lines: Iterable[Line], stderr: bool = False) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console(stderr=stderr, soft_wrap=True)
    if console.no_color:
        console = Console(stderr=stderr, soft_wrap=True, color_system=None)
    width = min(console.width, 100) if console.is_terminal else 100
    for line in lines:
        parts = [inert(line.text)]
        if line.hang is not None:
            room = max(20, width - len(line.hang) - 1)
            parts = textwrap.wrap(parts[0], room, break_long_words=False, break_on_hyphens=False) or [""]
        for number, part in enumerate(parts):
            indent = line.hang if number and line.hang is not None else line.indent
            tag = (line.tag + " " * bool(part), line.tag_style) if line.tag and not number else ""
            console.print(Text.assemble((indent, "dim") if indent.strip() else indent, tag, (part, line.style)))
