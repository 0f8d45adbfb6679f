"""What `apply`, `plan` and `resume` share: the flags for retries, and the handling of signals and closed pipes."""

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
    """The values of --retry, --retry-on and --retry-wait, checked and put together."""
    from tfmend.failures.causes.signatures import Cause
    from tfmend.recover.steps.job import NEVER_RETRIED, Retries

    words = words_among([cause for cause in Cause if cause not in NEVER_RETRIED], "--retry-on", causes or ())
    return Retries(most, set(map(Cause, words)), pause if pause >= 0 else FIRST_PAUSE)  # nan passes typer's range


def exit_with(work: Callable[[], int]) -> NoReturn:
    """Run a command's work, and exit with the code that it returns. SIGINT or SIGTERM outside the engine exits 1."""
    sys.stdout, sys.stderr = _stream_ignoring_errors(1), _stream_ignoring_errors(2)
    # A shell starts a background job with SIGINT ignored. The engine obeys SIGINT all the same, so tfmend must too.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        raise typer.Exit(work())
    except KeyboardInterrupt:  # while the engine runs, signals are passed on to it instead
        from tfmend.report.messages import interrupted

        tell(interrupted())
        raise typer.Exit(1) from None


class _IgnoresWriteErrors(io.FileIO):
    """Ignores failed writes. A closed pipe, as after `| head`, must not stop the work or change the exit code."""

    def write(self, data: Any, /) -> int:
        with suppress(OSError):
            return super().write(data) or len(data)
        return len(data)


def _stream_ignoring_errors(descriptor: int) -> io.TextIOWrapper:
    raw = io.BufferedWriter(_IgnoresWriteErrors(descriptor, "w", closefd=False))
    return io.TextIOWrapper(raw, "utf-8", "backslashreplace", line_buffering=True)
