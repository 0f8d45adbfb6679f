"""Getting each signal to the engine exactly once.

On the first interrupt the engine stops gracefully and saves its state. On a second it exits at once, without saving. So
tfmend must pass on a signal that only tfmend received, and must not repeat one that the engine received too.
"""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_PR_SET_PDEATHSIG = 1
_DELIVERY_SECONDS = 0.2


@contextmanager
def uninterrupted() -> Iterator[list[int]]:
    """Keep Ctrl-C and the other stop signals from ending tfmend. Yields a list that collects the signals received.

    This protects the recording of what an apply left undone, which matters most when the apply was cancelled.
    """
    received: list[int] = []
    with _handling(lambda number, _: received.append(number)):
        yield received


class Relay:
    """Passes the stop signals that tfmend receives on to a running engine, unless the engine received them too.

    With no terminal, the engine gets a session of its own. With a terminal, the engine stays in tfmend's process group,
    because otherwise ssh and sudo could not prompt on /dev/tty.

    Some signals reach the engine directly: Ctrl-C goes to the whole process group, and a CI runner may signal every
    process of a job. Others, such as `kill PID`, reach only tfmend. To tell the two apart, tfmend forks a witness: an
    idle process that, like the engine, either shares tfmend's group or has its own session. If the witness received a
    signal, so did the engine.
    """

    def __init__(self, reached_engine: Callable[[int], bool], shares_group: bool, to_group: bool) -> None:
        self.interrupted, self.shares_group = False, shares_group
        self._reached_engine, self._to_group = reached_engine, to_group
        self._received: list[int] = []

    @classmethod
    @contextmanager
    def installed(cls, to_group: bool) -> Iterator["Relay"]:
        """A relay that receives this process's stop signals while inside the context.

        With `to_group`, signals go to the child's whole process group. Terragrunt needs that: it holds a signal back,
        because it assumes that its engine has received the signal too.
        """
        with ExitStack() as stack:
            shares_group = _has_terminal()
            reached_engine = stack.enter_context(_witness(shares_group)) if os.name != "nt" else lambda _: True
            relay = cls(reached_engine, shares_group, to_group)
            stack.enter_context(_handling(relay._receive))
            yield relay

    def before_exec(self) -> Callable[[], None] | None:
        """The function for Popen's `preexec_fn`, which runs in the child just before it becomes the engine."""
        if sys.platform == "win32":
            return None
        prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None

        def prepare() -> None:
            if self.shares_group:  # a hangup would kill the engine before it saves state
                signal.signal(signal.SIGHUP, signal.SIG_IGN)
            if prctl:  # if tfmend is killed, the engine stops gracefully instead of applying unwatched
                prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)

        return prepare

    def pass_on(self, process: subprocess.Popen[bytes], just_started: bool = False) -> None:
        """Send the engine the signals received since the last call. A hangup is sent as SIGTERM.

        With `just_started`, the witness's answer is ignored, since the signal may have come before the engine existed.
        """
        if self._received:
            # A CI runner signals one process at a time, so give it time to reach the witness.
            time.sleep(_DELIVERY_SECONDS / (4 if self.shares_group else 1))
        received, self._received = self._received, []
        # timeout(1) signals tfmend and then its whole group. So in a shared group, a quick repeat counts only once.
        for number in dict.fromkeys(received) if self.shares_group else received:
            if number not in (signal.SIGINT, signal.SIGTERM):
                self._send(process, signal.SIGTERM)
            elif not self._reached_engine(number) or just_started:
                self._send(process, number)

    def _send(self, process: subprocess.Popen[bytes], number: int) -> None:
        if self._to_group and not self.shares_group:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, number)
        else:
            process.send_signal(number)

    def _receive(self, number: int, _frame: FrameType | None) -> None:
        hangup = number not in (signal.SIGINT, signal.SIGTERM)
        repeated, self.interrupted = self.interrupted, True
        if os.name != "nt" and not (hangup and repeated):  # a Windows console signals the engine directly
            self._received.append(number)


@contextmanager
def forked(work: Callable[[], None]) -> Iterator[int]:
    """Run `work` in a child process. Yields the child's process id, and waits for it on leaving the context.

    The child blocks the stop signals. They do not end it, and `signal.sigpending` shows which ones it was sent.
    """
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [*_STOP_SIGNALS, signal.SIGQUIT])
    if not (pid := os.fork()):
        try:
            work()
        finally:
            os._exit(0)
    signal.pthread_sigmask(signal.SIG_SETMASK, before)
    try:
        yield pid
    finally:
        os.waitpid(pid, 0)


@contextmanager
def _handling(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    """Use `handler` for the stop signals while inside the context."""
    before = {number: signal.getsignal(number) for number in _STOP_SIGNALS}
    for number in _STOP_SIGNALS:
        if number in (signal.SIGINT, signal.SIGTERM) or before[number] is not signal.SIG_IGN:  # respect nohup
            signal.signal(number, handler)
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY))
    except OSError:
        return False
    return True


@contextmanager
def _witness(shares_group: bool) -> Iterator[Callable[[int], bool]]:
    """Fork the witness (see `Relay`). Yields a function that asks whether it has received a given signal.

    Asking clears the signal, so the next answer is about the next signal.
    """
    (questions, asking), (answers, answering) = os.pipe(), os.pipe()

    def answer() -> None:
        os.close(asking)
        if not shares_group:
            os.setsid()
        while question := os.read(questions, 1):
            if is_pending := question[0] in signal.sigpending():
                signal.sigwait([question[0]])
            os.write(answering, bytes([is_pending]))

    def ask(number: int) -> bool:
        with suppress(OSError):
            os.write(asking, bytes([number]))
            return os.read(answers, 1) == b"\1"
        return False

    with forked(answer):
        os.close(questions)
        os.close(answering)
        try:
            yield ask
        finally:
            os.close(asking)
            os.close(answers)
