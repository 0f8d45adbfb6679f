"""A word on stderr when work takes more than a second."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tfmend.text import printable

PATIENCE_SECONDS = 1.0


@contextmanager
def progress(first: str) -> Iterator[Callable[[str], None]]:
    """Yields a function that names the current stage."""
    stage, finished = [first], threading.Event()

    def watch() -> None:
        said = None
        on_terminal = sys.stderr.isatty()
        while not finished.wait(0.2 if said else PATIENCE_SECONDS):
            if stage[-1] != said:
                said = stage[-1]
                line = f"tfmend: {printable(said)}..."
                print(f"\r{line[:78]:78}" if on_terminal else line + "\n", end="", file=sys.stderr, flush=True)
        if said and on_terminal:
            print(f"\r{'':78}\r", end="", file=sys.stderr, flush=True)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield stage.append
    finally:
        finished.set()
        watcher.join()
