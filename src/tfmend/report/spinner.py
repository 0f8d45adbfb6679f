"""A word on stderr when work takes more than a second."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto

TIME_LIMIT_SECONDS = 1.0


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
BAR_WIDTH = 30

Watcher = Callable[[Stage | float], None]
"""Is told the current stage, or what share of the state's history has been read."""


def unwatched(_stage: Stage | float) -> None:
    pass


def _line(stage: Stage | float, on_terminal: bool) -> str:
    if isinstance(stage, Stage):
        return f"tfmend: {_DOING[stage]}..."
    bar = f" [{'#' * int(stage * BAR_WIDTH):{BAR_WIDTH}}] {stage:.0%}" if on_terminal else "..."
    return f"tfmend: reading the state's history{bar}"


@contextmanager
def progress() -> Iterator[Watcher]:
    stage: list[Stage | float] = [Stage.RUNS]
    finished = threading.Event()

    def watch() -> None:
        said = None
        on_terminal = sys.stderr.isatty()
        while not finished.wait(0.2 if said else TIME_LIMIT_SECONDS):
            if (line := _line(stage[-1], on_terminal)) != said:
                said = line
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
