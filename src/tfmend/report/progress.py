"""A word on stderr when work takes more than a second."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto

PATIENCE_SECONDS = 1.0


class Stage(Enum):
    RUNS = auto()
    STATE = auto()
    CONFIG = auto()
    ANALYSIS = auto()


_DOING = {
    Stage.RUNS: "reading the plan and the log",
    Stage.STATE: "reading the state",
    Stage.CONFIG: "reading the configuration",
    Stage.ANALYSIS: "analysing",
}


@contextmanager
def progress() -> Iterator[Callable[[Stage], None]]:
    """Yields a function that names the current stage."""
    stage, finished = [Stage.RUNS], threading.Event()

    def watch() -> None:
        said = None
        on_terminal = sys.stderr.isatty()
        while not finished.wait(0.2 if said else PATIENCE_SECONDS):
            if stage[-1] != said:
                said = stage[-1]
                line = f"tfmend: {_DOING[said]}..."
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
