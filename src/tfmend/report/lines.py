"""Lines of text for a person, with their styles."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

MAX_SHOWN = 30


class Line(NamedTuple):
    text: str = ""
    style: str = ""
    indent: str = ""
    hang: str | None = None
    """The indent of the lines that it wraps onto. None for a line that must stay whole, such as a command."""
    tag: str = ""
    tag_style: str = ""


def paragraph(text: str, indent: str = "", style: str = "") -> Line:
    return Line(text, style, indent, indent)


def note(text: str) -> Line:
    return Line(text, hang="      ", tag="Note:")


def verbatim(code: str | None, indent: str) -> Iterator[Line]:
    """A snippet to be copied, whose lines stay whole."""
    return (Line(each, "cyan", indent) for each in (code or "").splitlines())


def listing(items: Sequence[str]) -> Iterator[Line]:
    """The first of the things that an aside has announced."""
    yield from (Line(each, "cyan", "  ") for each in items[:MAX_SHOWN])
    if len(items) > MAX_SHOWN:
        yield Line("...", "cyan", "  ")


def aside(text: str, style: str = "") -> Line:
    """tfmend's own word among the engine's output."""
    return Line(text, style, hang="        ", tag="tfmend:", tag_style="bold")
