"""A progress message on stderr, which appears only when the work takes more than a second."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto

QUIET_SECONDS = 1.0
"""How long the work may take before the message appears."""
BAR_WIDTH = 30


class Stage(Enum):
    """What tfmend is busy with."""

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

Watcher = Callable[[Stage | float], None]
"""A function that the work calls with its current stage, or with the share of the state's history that it has read."""


@contextmanager
def progress() -> Iterator[Watcher]:
    """Show progress from a background thread while the `with` block runs. The block reports to the `Watcher`."""
    stages: list[Stage | float] = [Stage.RUNS]
    finished = threading.Event()

    def watch() -> None:
        shown = None
        on_terminal = sys.stderr.isatty()
        while not finished.wait(0.2 if shown else QUIET_SECONDS):
            if (line := _line(stages[-1], on_terminal)) != shown:
                shown = line
                print(f"\r{line[:78]:78}" if on_terminal else line + "\n", end="", file=sys.stderr, flush=True)
        if shown and on_terminal:
            print(f"\r{'':78}\r", end="", file=sys.stderr, flush=True)

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield stages.append
    finally:
        finished.set()
        thread.join()


def unwatched(_stage: Stage | float) -> None:
    """A `Watcher` that shows nothing."""
    pass


def _line(stage: Stage | float, on_terminal: bool) -> str:
    if isinstance(stage, Stage):
        return f"tfmend: {_DOING[stage]}..."
    bar = f" [{'#' * int(stage * BAR_WIDTH):{BAR_WIDTH}}] {stage:.0%}" if on_terminal else "..."
    return f"tfmend: reading the state's history{bar}"


@contextmanager
def doing(what: str) -> Iterator[None]:
    """On a terminal, show what an engine command that prints nothing is doing, and erase that line afterwards."""
    is_shown = sys.stderr is not None and sys.stderr.isatty()
    if is_shown:
        print(f"\r{f'tfmend: {what}...':78.78}", end="", file=sys.stderr, flush=True)
    try:
        yield
    finally:
        if is_shown:
            print(f"\r{'':78}\r", end="", file=sys.stderr, flush=True)
