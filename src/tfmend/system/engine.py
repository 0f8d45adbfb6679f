"""Running one command of an engine."""

import os
import re
import select
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

from tfmend.errors import TfmendError
from tfmend.read.engines import TERRAFORM, TERRAGRUNT, TOFU, EngineVersion
from tfmend.recover.planning.choices import variable_flags
from tfmend.system.programs import become, environment_for, is_wrapper, real_program
from tfmend.system.signals import Relay, helper

# MERGED: The engine's output goes to files, which tfmend only echoes. So neither a kill nor a closed pipe loses a line.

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


# MERGED: Running one command of an engine.

_POLL_SECONDS = 0.05
_FAILURE = re.compile(rb"Error|^goroutine ", re.MULTILINE)


class Exit(NamedTuple):
    code: int
    interrupted: bool
    is_wrapped: bool = False
    """The code is a wrapper's, and need not be the engine's."""


@dataclass(frozen=True)
class Engine:
    program: str
    folder: Path
    env: Mapping[str, str] = field(default_factory=dict)
    variables: Sequence[str] = ()
    """The user's -var and -var-file flags."""
    by_chdir: bool = False
    """Whether it gets to the folder by -chdir, which leaves path.cwd where the user is."""

    @property
    def is_terragrunt(self) -> bool:
        return Path(self.program).name.startswith(TERRAGRUNT)

    def name(self) -> str:
        """terraform or tofu. It is asked only if its file's name does not say."""
        with self._starting():
            stem = Path(real_program(self.program)).resolve().stem
        return stem if stem in (TERRAFORM, TOFU) else self.version().name

    def early_variables(self) -> Sequence[str]:
        """OpenTofu's backend and encryption blocks can use variables, so nearly every command needs them."""
        flags = self.given_variables()
        return flags if flags and self.name() == TOFU else ()

    def _variables_for(self, command: str) -> Sequence[str]:
        """From 1.15 a module's source can use variables in Terraform too, whose `show` still takes none."""
        if command in ("version", "render") or not (flags := self.given_variables()):
            return ()
        is_taken = self.name() == TOFU or (command in ("pull", "push", "taint") and self.version().numbers >= (1, 15))
        return flags if is_taken else ()

    def given_variables(self, command: str = "") -> Sequence[str]:
        """The user's flags, after those that the environment adds to every command or to that one."""
        inherited: list[str] = []
        for name in (f"TF_CLI_ARGS_{command}", "TF_CLI_ARGS"):
            with suppress(ValueError):
                inherited += variable_flags(shlex.split(os.environ.get(name, "")))
        return [*inherited, *self.variables]

    def capture(self, *args: str) -> bytes:
        """The stdout of a command that needs no terminal."""
        words = 3 if args[0] == "run" else 2 if args[0] == "state" else 1
        variables = self._variables_for(args[words - 1])
        with self._starting():
            # TF_CLI_ARGS is written for plan and apply, and `state pull` refuses most of their flags.
            engine = self.without_cli_args().unseen()
            argv, folder, env = engine._call([*args[:words], *variables, *args[words:]])
            result = subprocess.run(
                argv, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False
            )
        if result.returncode or (is_wrapper(argv[0]) and not result.stdout and _FAILURE.search(result.stderr)):
            problem = f"it exited with {result.returncode}" if result.returncode else "it failed"
            # Its own message can quote a credential.
            raise TfmendError(" ".join((self.program, *args)), problem, f"Run it in {self.folder} to see why.")
        return result.stdout

    def version(self) -> EngineVersion:
        """Empty when the program does not say."""
        quiet = self.with_env({"CHECKPOINT_DISABLE": "1"})
        with suppress(TfmendError):
            said = quiet.capture(*(("run", "--", "version") if self.is_terragrunt else ("version",)))
            if found := re.search(rb"(Terraform|OpenTofu) v([0-9][\w.-]*)", said):
                return EngineVersion(TOFU if found[1] == b"OpenTofu" else TERRAFORM, found[2].decode())
        return EngineVersion()

    def with_env(self, variables: Mapping[str, str]) -> "Engine":
        return replace(self, env={**self.env, **variables})

    def without_cli_args(self, *commands: str) -> "Engine":
        """With TF_CLI_ARGS and those commands' own empty, which the engines take for unset."""
        names = ("TF_CLI_ARGS", *(f"TF_CLI_ARGS_{each}" for each in commands))
        return self.with_env({name: "" for name in names if name in os.environ})

    def unseen(self) -> "Engine":
        """For a run of tfmend's own. A wrapper copies stdout to the step's outputs, or with no file prints it again."""
        return self.with_env({"GITHUB_OUTPUT": os.devnull}) if "GITHUB_OUTPUT" in os.environ else self

    def plan(self, args: Sequence[str], out: Path) -> Exit:
        """Without the engine's advice to apply that file by hand."""
        return self.with_env({"TF_IN_AUTOMATION": "1"}).run(["plan", *args, f"-out={out.absolute()}"])

    def run(self, args: Sequence[str], logs: tuple[Path, Path] | None = None, echo: Echo = write) -> Exit:
        """Run with the output live. With `logs`, stdout and stderr go to those files, and from there to `echo`."""
        with suppress(OSError):
            sys.stdout.flush()
        with ExitStack() as stack:
            relay = stack.enter_context(Relay.installed(to_group=self.is_terragrunt))
            streams, catch_up = stack.enter_context(logged(logs, echo)) if logs else ([], lambda: None)
            out, err = streams or (None, None)
            with self._starting():
                argv, folder, env = self._call(args)
                process = subprocess.Popen(
                    argv,
                    cwd=folder,
                    env=env,
                    stdout=out,
                    stderr=err,
                    close_fds=False,  # those that tfmend inherited, such as the shell's <(...)
                    start_new_session=not relay.shares_group,
                    preexec_fn=relay.before_exec(),
                )
            relay.pass_on(process, just_started=True)
            while (code := process.returncode) is None:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
                relay.pass_on(process)
                catch_up()
        return Exit(code if code >= 0 else 128 - code, relay.interrupted, is_wrapper(argv[0]))

    def take_over(self, args: Sequence[str]) -> int:
        """This process becomes the engine."""
        with self._starting():
            argv, folder, _ = self._call(args)
            if folder not in (None, Path()):
                os.chdir(self.folder)
            return become(argv[0], argv[1:])

    def _call(self, args: Sequence[str]) -> tuple[list[str], Path | None, dict[str, str]]:
        path = real_program(self.program)
        env = {**environment_for(path), **self.env}
        if self.by_chdir:
            return [path, f"-chdir={self.folder}", *args], None, env
        return [path, *args], self.folder, env

    @contextmanager
    def _starting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            step = "Put it on PATH, or name it with --engine."
            raise TfmendError(self.program, f"cannot start it ({error.strerror})", step) from None


def is_installed(name: str) -> bool:
    """A stand-in under that name does not count."""
    try:
        return bool(shutil.which(name)) and Path(real_program(name)).stem == name
    except OSError:
        return False


def installed_engine(folder: Path = Path(), state_version: str = "") -> str:
    """For when no evidence names the engine: the one on PATH, or of two the one that wrote the state."""
    present = [name for name in (TERRAFORM, TOFU) if is_installed(name)] or [TERRAFORM]
    if len(present) == 2 and state_version and Engine(TOFU, folder).version().version == state_version:
        return TOFU
    return present[0]
