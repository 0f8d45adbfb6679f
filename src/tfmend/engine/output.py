"""The engine's output goes to files, which tfmend only echoes. So neither a kill nor a closed pipe loses a line."""

import os
import select
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tfmend.engine.signals import helper

if sys.platform != "win32":
    import termios
    import tty

STDOUT, STDERR = 1, 2
_EMPTIED = os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND | getattr(os, "O_BINARY", 0)
Echo = Callable[[int, bytes], None]


def write(descriptor: int, data: bytes) -> None:
    with suppress(OSError):  # a closed pipe or terminal must not stop the apply
        while data:
            try:
                data = data[os.write(descriptor, data) :]
            except BlockingIOError:
                select.select([], [descriptor], [])


@contextmanager
def logged(logs: Sequence[Path], echo: Echo) -> Iterator[tuple[list[int], Callable[[], None]]]:
    """The descriptors of the emptied logs, and a function that echoes what is new. It runs once more at the end."""
    with ExitStack() as stack:
        readers = [stack.enter_context(_opened(path, "rb")) for path in logs]

        def catch_up() -> None:
            # An error comes after the output that led to it, so stderr is read first and shown last.
            for descriptor, data in reversed([(STDERR, readers[1].read()), (STDOUT, readers[0].read())]):
                if data:
                    echo(descriptor, data)

        stack.callback(catch_up)
        descriptors = []
        for path, ours in zip(logs, (STDOUT, STDERR), strict=True):
            log = stack.enter_context(_opened(path, "ab")).fileno()
            is_terminal = sys.platform != "win32" and os.isatty(ours)
            descriptors.append(stack.enter_context(_terminal_like(ours, log)) if is_terminal else log)
        yield descriptors, catch_up


def _opened(path: Path, mode: str) -> BinaryIO:
    descriptor = os.open(path, _EMPTIED, 0o600)
    return os.fdopen(descriptor, "rb") if mode == "rb" else os.fdopen(descriptor, "ab")


@contextmanager
def _terminal_like(ours: int, log: int) -> Iterator[int]:
    """The engine wraps its text to the terminal's width, so it gets one as wide. A helper copies that to the log."""
    reading, engines = os.openpty()
    tty.setraw(engines)
    with suppress(termios.error):
        termios.tcsetwinsize(engines, termios.tcgetwinsize(ours))

    def copy() -> None:
        os.close(engines)
        while data := os.read(reading, 1 << 16):
            write(log, data)

    with helper(copy):
        os.close(reading)
        try:
            yield engines
        finally:
            os.close(engines)
