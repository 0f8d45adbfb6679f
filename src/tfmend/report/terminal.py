"""Prints lines to a terminal, a pipe or a CI log."""

from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from tfmend.report.lines import Line, wrapped


def paint(lines: Iterable[Line], stderr: bool = False) -> None:
    """Print the lines, wrapped and styled. Control characters and CI runners' commands in their text are escaped."""
    console = Console(stderr=stderr, soft_wrap=True)
    if console.no_color:
        console = Console(stderr=stderr, soft_wrap=True, color_system=None)
    width = min(console.width, 100) if console.is_terminal else 100
    for line in lines:
        for number, part in enumerate(wrapped(line, width)):
            indent = line.hang if number and line.hang is not None else line.indent
            tag = (f"{line.tag} " if part else line.tag, line.tag_style) if line.tag and not number else ""
            console.print(Text.assemble((indent, "dim") if indent.strip() else indent, tag, (part, line.style)))
