"""Lines of text for a person, with their styles. terminal.py prints them."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tfmend.text import inert, plural

MAX_SHOWN = 30


class Line(NamedTuple):
    """One line or paragraph, printed as its indent, its tag and its text. `Line()` is a blank line."""

    text: str = ""
    style: str = ""
    """A style of the rich library, such as "bold red"."""
    indent: str = ""
    hang: str | None = None
    """The indent of the further lines when the text wraps. None for text that must not wrap, such as a command."""
    tag: str = ""
    """A label before the text, such as "Note:" or "lost"."""
    tag_style: str = ""


def paragraph(text: str, indent: str = "", style: str = "") -> Line:
    """Text that wraps, with the same indent on every line."""
    return Line(text, style, indent, indent)


def note(text: str) -> Line:
    return Line(text, hang="      ", tag="Note:")


def verbatim(code: str | None, indent: str) -> Iterator[Line]:
    """The lines of a snippet that the user will copy, which never wrap."""
    return (Line(line, "cyan", indent) for line in (code or "").splitlines())


def listing(items: Sequence[str]) -> Iterator[Line]:
    """An indented list to follow an `aside`, cut after `MAX_SHOWN` items."""
    yield from (Line(item, "cyan", "  ") for item in items[:MAX_SHOWN])
    if len(items) > MAX_SHOWN:
        yield Line("...", "cyan", "  ")


def aside(text: str, style: str = "") -> Line:
    """A message that starts with "tfmend:", so that it stands out from the engine's output around it."""
    return Line(text, style, hang="        ", tag="tfmend:", tag_style="bold")


def more(left_out: int, noun: str) -> Iterator[Line]:
    """The line that says how many a list left out, if it left out any."""
    if left_out > 0:
        yield paragraph(f"And {plural(left_out, f'more {noun}')}: see --verbose, or --format json.", "  ")


def wrapped(line: Line, width: int) -> list[str]:
    """The line's text, in as many parts as it takes at this width. Control characters and CI commands are escaped."""
    text = inert(line.text)
    if line.hang is None:
        return [text]
    first = len(line.indent) + (len(line.tag) + 1 if line.tag else 0)
    parts = textwrap.wrap(
        text,
        max(width - 1, first + 20),
        initial_indent=" " * first,
        subsequent_indent=" " * len(line.hang),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [part.lstrip(" ") for part in parts] or [""]


def sections(*parts: Iterable[Line]) -> Iterator[Line]:
    """The parts that are not empty, with a blank line between them."""
    for number, part in enumerate(filter(None, map(list, parts))):
        yield from [Line(), *part] if number else part
