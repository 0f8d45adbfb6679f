"""The only place that starts terraform, tofu or terragrunt."""

import ctypes
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import FrameType
from typing import BinaryIO, NamedTuple

from tfmend.errors import TfmendError
from tfmend.evidence.engines import TERRAFORM, TOFU, EngineVersion

_POLL_SECONDS = 0.05
_PR_SET_PDEATHSIG = 1


class Exit(NamedTuple):
    code: int
    interrupted: bool


@dataclass(frozen=True)
class Engine:
    program: str
    folder: Path
    env: Mapping[str, str] = field(default_factory=dict)

    def capture(self, *args: str) -> bytes:
        """The stdout of a command that only reads."""
        with self._starting():
            result = subprocess.run(
                [self.program, *args],
                cwd=self.folder,
                env={**os.environ, **self.env},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=False,
            )
        if result.returncode:
            command = " ".join((self.program, *args))
            # Its own message can quote a credential.
            raise TfmendError(command, f"it exited with {result.returncode}", f"Run it in {self.folder} to see why.")
        return result.stdout

    def version(self) -> EngineVersion:
        """Empty when the program does not say."""
        quiet = replace(self, env={**self.env, "CHECKPOINT_DISABLE": "1"})
        with suppress(TfmendError):
            if found := re.search(rb"(Terraform|OpenTofu) v([0-9][\w.-]*)", quiet.capture("version")):
                return EngineVersion(TOFU if found[1] == b"OpenTofu" else TERRAFORM, found[2].decode())
        return EngineVersion()

    def plan(self, args: Sequence[str], out: Path) -> Exit:
        """Without the engine's advice to apply that file by hand."""
        return replace(self, env={**self.env, "TF_IN_AUTOMATION": "1"}).run(["plan", *args, f"-out={out.absolute()}"])

    def run(self, args: Sequence[str], logs: tuple[Path, Path] | None = None) -> Exit:
        """Run with the output live. With `logs`, the engine writes stdout and stderr to those files itself,
        and tfmend only echoes them, so that killing tfmend loses no line.
        """
        sys.stdout.flush()
        with ExitStack() as stack:
            out, err = (stack.enter_context(path.open("ab")) for path in logs) if logs else (None, None)
            echoes = [
                (stack.enter_context(path.open("rb")), target) for path, target in zip(logs or (), (1, 2), strict=False)
            ]
            relay = stack.enter_context(_Relay.installed())
            with self._starting():
                # In a session of its own the terminal's Ctrl-C misses it, so it gets each signal once, from tfmend.
                process = subprocess.Popen(
                    [self.program, *args],
                    cwd=self.folder,
                    env={**os.environ, **self.env},
                    stdout=out,
                    stderr=err,
                    start_new_session=True,
                    preexec_fn=_stop_with_parent(),
                )
            relay.attach(process)
            while True:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
                for source, target in echoes:
                    _echo(source, target)
                if (code := process.returncode) is not None:
                    return Exit(code if code >= 0 else 128 - code, relay.interrupted)

    @contextmanager
    def _starting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            step = "Put it on PATH, or name it with --engine."
            raise TfmendError(self.program, f"cannot start it ({error.strerror})", step) from None


def installed_engine(folder: Path, state_version: str) -> str:
    """For when no evidence names the engine: the one on PATH, or of two the one that wrote the state."""
    present = [name for name in (TERRAFORM, TOFU) if shutil.which(name)] or [TERRAFORM]
    if len(present) == 2 and state_version and Engine(TOFU, folder).version().version == state_version:
        return TOFU
    return present[0]


class _Relay:
    """Passes signals on, including one that comes while the engine is still starting."""

    def __init__(self) -> None:
        self.interrupted = False
        self._waiting: list[int] = []
        self._process: subprocess.Popen[bytes] | None = None

    @classmethod
    @contextmanager
    def installed(cls) -> Iterator["_Relay"]:
        relay = cls()
        numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
        before = {number: signal.getsignal(number) for number in numbers}
        for number in numbers:
            if number in (signal.SIGINT, signal.SIGTERM) or before[number] is not signal.SIG_IGN:  # respect nohup
                signal.signal(number, relay._receive)
        try:
            yield relay
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def attach(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process
        while self._waiting:
            process.send_signal(self._waiting.pop())

    def _receive(self, number: int, _frame: FrameType | None) -> None:
        hangup = number not in (signal.SIGINT, signal.SIGTERM)
        repeated, self.interrupted = self.interrupted, True
        if os.name == "nt" or (hangup and repeated):  # a Windows console tells the engine itself
            return
        number = signal.SIGTERM if hangup else number  # a hangup would kill the engine before it saves state
        if self._process:
            self._process.send_signal(number)
        else:
            self._waiting.append(number)


def _stop_with_parent() -> Callable[[], object] | None:
    """On Linux, an engine whose tfmend is killed stops gracefully instead of applying unwatched."""
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def _echo(source: BinaryIO, descriptor: int) -> None:
    while data := source.read(1 << 16):
        with suppress(OSError):  # a closed pipe or terminal must not stop the apply
            while data:
                data = data[os.write(descriptor, data) :]
