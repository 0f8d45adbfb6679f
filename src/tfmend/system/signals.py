"""Getting each signal to the engine exactly once. A second one would make it exit without saving its state."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType

STOPPING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_PR_SET_PDEATHSIG = 1
_DELIVERY_SECONDS = 0.2


@contextmanager
def handling(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    before = {number: signal.getsignal(number) for number in STOPPING}
    for number in STOPPING:
        if number in (signal.SIGINT, signal.SIGTERM) or before[number] is not signal.SIG_IGN:  # respect nohup
            signal.signal(number, handler)
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


@contextmanager
def uninterrupted() -> Iterator[list[int]]:
    """For writing down what a run left, which matters most when it was cancelled. Yields the signals that come."""
    received: list[int] = []
    with handling(lambda number, _: received.append(number)):
        yield received


@contextmanager
def helper(work: Callable[[], None]) -> Iterator[int]:
    """A forked process in which the stopping signals only stay pending. Yields its id, and waits for it."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [*STOPPING, signal.SIGQUIT])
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


class Relay:
    """With no terminal, the engine gets a session of its own. With one, it stays in tfmend's process group, or ssh
    and sudo could not prompt on /dev/tty.

    A signal to that group, or to every process of a job, reaches it unaided. A witness that is placed as the engine is
    tells those from the ones that were sent to tfmend alone.
    """

    def __init__(self, reached_it: Callable[[int], bool], shares_group: bool, to_group: bool) -> None:
        self.interrupted, self.shares_group = False, shares_group
        self._reached_it, self._to_group = reached_it, to_group
        self._received: list[int] = []

    @classmethod
    @contextmanager
    def installed(cls, to_group: bool) -> Iterator["Relay"]:
        """`to_group` is for Terragrunt, which holds a signal back in the belief that its engine has had it."""
        with ExitStack() as stack:
            shares_group = _has_terminal()
            reached_it = stack.enter_context(_witness(shares_group)) if os.name != "nt" else lambda _: True
            relay = cls(reached_it, shares_group, to_group)
            stack.enter_context(handling(relay._receive))
            yield relay

    def before_exec(self) -> Callable[[], None] | None:
        if sys.platform == "win32":
            return None
        prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None

        def prepare() -> None:
            if self.shares_group:  # a hangup would kill it before it saves state
                signal.signal(signal.SIGHUP, signal.SIG_IGN)
            if prctl:  # if tfmend is killed, it stops gracefully instead of applying unwatched
                prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)

        return prepare

    def pass_on(self, process: subprocess.Popen[bytes], just_started: bool = False) -> None:
        if self._received:
            time.sleep(_DELIVERY_SECONDS / (4 if self.shares_group else 1))  # a runner signals one process at a time
        received, self._received = self._received, []
        # In one group, a repeat within that moment cannot be told from an echo, such as timeout(1) sends.
        for number in dict.fromkeys(received) if self.shares_group else received:
            if number not in (signal.SIGINT, signal.SIGTERM):
                self._send(process, signal.SIGTERM)
            elif not self._reached_it(number) or just_started:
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
        if os.name != "nt" and not (hangup and repeated):  # a Windows console tells the engine itself
            self._received.append(number)


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY))
    except OSError:
        return False
    return True


@contextmanager
def _witness(shares_group: bool) -> Iterator[Callable[[int], bool]]:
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

    with helper(answer):
        os.close(questions)
        os.close(answering)
        try:
            yield ask
        finally:
            os.close(asking)
            os.close(answers)
