"""Writing to stdout and stderr.

A CI runner obeys commands such as `::error::` in either stream, and tfmend quotes text from logs. So reports and
messages are printed through this module, which escapes those commands.
"""

from collections.abc import Iterable

from tfmend.report.lines import Line
from tfmend.text import defused


def emit(text: str) -> None:
    """Print text for programs to read."""
    if text:
        print(defused(text.removesuffix("\n")))


def show(lines: Iterable[Line], stderr: bool = False) -> None:
    """Print lines for people to read."""
    if lines := list(lines):
        from tfmend.report.terminal import paint

        paint(lines, stderr)


def tell(lines: Iterable[Line]) -> None:
    """Print lines for people to read, on stderr."""
    show(lines, stderr=True)
