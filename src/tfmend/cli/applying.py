"""What the commands that apply share: the flags for retries, and how they meet signals and closed pipes."""

import io
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from tfmend.cli.options import words_among
from tfmend.cli.output import tell

if TYPE_CHECKING:
    from tfmend.recover.steps.job import Retries

FIRST_PAUSE = 10.0
Retry = Annotated[
    int,
    typer.Option(
        "--retry",
        metavar="N",
        min=0,
        envvar="TFMEND_RETRY",
        help="After a failure that may pass, such as a throttle, finish the approved plan. At most N times.",
    ),
]
RetryOn = Annotated[
    list[str] | None,
    typer.Option("--retry-on", metavar="CAUSE", envvar="TFMEND_RETRY_ON", help="Retry for this cause too. Repeatable."),
]
RetryWait = Annotated[
    float,
    typer.Option(
        "--retry-wait",
        metavar="SECONDS",
        min=0,
        max=86_400,
        envvar="TFMEND_RETRY_WAIT",
        help="The first pause. Each next one is twice as long.",
    ),
]


def retries(most: int, causes: Sequence[str] | None, pause: float) -> "Retries":
    from tfmend.failures.causes.signatures import Cause
    from tfmend.recover.steps.job import NEVER, Retries

    words = words_among([each for each in Cause if each not in NEVER], "--retry-on", causes or ())
    return Retries(most, set(map(Cause, words)), pause if pause >= 0 else FIRST_PAUSE)  # nan passes typer's range


def exit_with(work: Callable[[], int]) -> NoReturn:
    sys.stdout, sys.stderr = _accepting(1), _accepting(2)
    for number in (signal.SIGINT, signal.SIGTERM):  # the engine heeds SIGINT even where a shell has set it to ignored
        signal.signal(number, signal.default_int_handler)
    try:
        raise typer.Exit(work())
    except KeyboardInterrupt:  # between the engine's runs
        from tfmend.report.messages import interrupted

        tell(interrupted())
        raise typer.Exit(1) from None


class _Accepting(io.FileIO):
    """A closed pipe must neither stop the work nor change the exit code."""

    def write(self, data: Any, /) -> int:
        with suppress(OSError):
            return super().write(data) or len(data)
        return len(data)


def _accepting(descriptor: int) -> io.TextIOWrapper:
    raw = io.BufferedWriter(_Accepting(descriptor, "w", closefd=False))
    return io.TextIOWrapper(raw, "utf-8", "backslashreplace", line_buffering=True)
