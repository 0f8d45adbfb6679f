"""Running one command of an engine, and saving its output.

During an apply the engine's output goes to log files, and tfmend only echoes those files to the user. So no line is
lost if tfmend is killed, or if the pipe that it prints to is closed.
"""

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
from tfmend.system.signals import Relay, forked

if sys.platform != "win32":
    import termios
    import tty

STDOUT, STDERR = 1, 2
_OPEN_EMPTY_FOR_APPENDING = os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND | getattr(os, "O_BINARY", 0)
Echo = Callable[[int, bytes], None]
"""Shows a piece of the engine's output. Its arguments are STDOUT or STDERR, and the bytes."""

_POLL_SECONDS = 0.05
_FAILURE = re.compile(rb"Error|^goroutine ", re.MULTILINE)


def write(descriptor: int, data: bytes) -> None:
    """Write all of `data` to a file descriptor, and ignore errors. This is the default `Echo`."""
    with suppress(OSError):  # a closed pipe or terminal must not stop the apply
        while data:
            try:
                data = data[os.write(descriptor, data) :]
            except BlockingIOError:
                select.select([], [descriptor], [])


class Exit(NamedTuple):
    """How an engine command ended."""

    code: int
    interrupted: bool
    """Whether tfmend received SIGINT, SIGTERM or SIGHUP while the command ran."""
    is_wrapped: bool = False
    """Whether a wrapper script ran the engine. Then `code` is the script's, and may differ from the engine's."""


@dataclass(frozen=True)
class Engine:
    """A program to run in a root module's folder: terraform, tofu or terragrunt, by name or by path."""

    program: str
    folder: Path
    env: Mapping[str, str] = field(default_factory=dict)
    """Environment variables to set on top of tfmend's own."""
    variables: Sequence[str] = ()
    """The user's -var and -var-file flags."""
    by_chdir: bool = False
    """Whether to pass -chdir=FOLDER instead of starting in the folder. With -chdir, `path.cwd` stays the user's."""

    @property
    def is_terragrunt(self) -> bool:
        return Path(self.program).name.startswith(TERRAGRUNT)

    def name(self) -> str:
        """Either "terraform" or "tofu". Runs `version` only if the program's file has neither name."""
        with self._explaining_a_failed_start():
            stem = Path(real_program(self.program)).resolve().stem
        return stem if stem in (TERRAFORM, TOFU) else self.version().name

    def early_variables(self) -> Sequence[str]:
        """The user's -var and -var-file flags if the engine is OpenTofu, and otherwise none.

        OpenTofu's backend and encryption blocks can use variables, so nearly every one of its commands needs them.
        """
        flags = self.given_variables()
        return flags if flags and self.name() == TOFU else ()

    def _variables_for(self, command: str) -> Sequence[str]:
        """The -var and -var-file flags to add to a command such as `show`, `taint` or `state pull`.

        OpenTofu takes them everywhere. Terraform needs them from 1.15, when a module's source can use variables, but
        its `show` still refuses them.
        """
        if command in ("version", "render") or not (flags := self.given_variables()):
            return ()
        takes_variables = self.name() == TOFU or (
            command in ("pull", "push", "taint") and self.version().numbers >= (1, 15)
        )
        return flags if takes_variables else ()

    def given_variables(self, command: str = "") -> Sequence[str]:
        """The -var and -var-file flags from TF_CLI_ARGS_<command> and TF_CLI_ARGS, followed by the user's own."""
        inherited: list[str] = []
        for name in (f"TF_CLI_ARGS_{command}", "TF_CLI_ARGS"):
            with suppress(ValueError):
                inherited += variable_flags(shlex.split(os.environ.get(name, "")))
        return [*inherited, *self.variables]

    def capture(self, *args: str) -> bytes:
        """Run a command without showing its output, and return its stdout. Raises TfmendError if the command fails."""
        # Flags go after the command, which is one word, `state pull`, or Terragrunt's `run -- version`.
        command_length = 3 if args[0] == "run" else 2 if args[0] == "state" else 1
        variables = self._variables_for(args[command_length - 1])
        with self._explaining_a_failed_start():
            # TF_CLI_ARGS is written for plan and apply, and `state pull` refuses most of their flags.
            engine = self.without_cli_args().without_step_outputs()
            argv, folder, env = engine._command_line([*args[:command_length], *variables, *args[command_length:]])
            result = subprocess.run(
                argv, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False
            )
        if result.returncode or (is_wrapper(argv[0]) and not result.stdout and _FAILURE.search(result.stderr)):
            problem = f"it exited with {result.returncode}" if result.returncode else "it failed"
            # The command's stderr is not shown, because it can quote a credential.
            where = "" if self.folder == Path() else f" in {self.folder}"
            raise TfmendError(f"`{' '.join((self.program, *args))}`", problem, f"Run it{where} to see why.")
        return result.stdout

    def output_of(self, *args: str) -> bytes:
        """Run a command without showing or saving its output, and return its stdout even if the command fails."""
        with self._explaining_a_failed_start():
            engine = self.without_cli_args(args[0]).without_step_outputs()
            argv, folder, env = engine._command_line([*(("run", "--") if self.is_terragrunt else ()), *args])
            return subprocess.run(
                argv, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False
            ).stdout

    def version(self) -> EngineVersion:
        """The name and version that `version` prints. Both are empty if the command fails or prints something else."""
        quiet = self.with_env({"CHECKPOINT_DISABLE": "1"})
        with suppress(TfmendError):
            output = quiet.capture(*(("run", "--", "version") if self.is_terragrunt else ("version",)))
            if match := re.search(rb"(Terraform|OpenTofu) v([0-9][\w.-]*)", output):
                return EngineVersion(TOFU if match[1] == b"OpenTofu" else TERRAFORM, match[2].decode())
        return EngineVersion()

    def with_env(self, variables: Mapping[str, str]) -> "Engine":
        return replace(self, env={**self.env, **variables})

    def without_cli_args(self, *commands: str) -> "Engine":
        """A copy that ignores TF_CLI_ARGS, and TF_CLI_ARGS_<command> for each of `commands`.

        The variables are set to the empty string, which the engines treat as unset.
        """
        names = ("TF_CLI_ARGS", *(f"TF_CLI_ARGS_{command}" for command in commands))
        return self.with_env({name: "" for name in names if name in os.environ})

    def without_step_outputs(self) -> "Engine":
        """A copy for commands whose output, such as a state, must not reach a GitHub Actions job's outputs or log.

        The wrapper scripts of setup-terraform and setup-opentofu copy stdout to the file that GITHUB_OUTPUT names. If
        the variable is unset they print stdout a second time, so it is pointed at the null device instead.
        """
        return self.with_env({"GITHUB_OUTPUT": os.devnull}) if "GITHUB_OUTPUT" in os.environ else self

    def plan(self, args: Sequence[str], out: Path) -> Exit:
        """Run `plan -out=...`. TF_IN_AUTOMATION stops the engine from advising the user to apply that file by hand."""
        return self.with_env({"TF_IN_AUTOMATION": "1"}).run(["plan", *args, f"-out={out.absolute()}"])

    def run(self, args: Sequence[str], logs: tuple[Path, Path] | None = None, echo: Echo = write) -> Exit:
        """Run a command, show its output as it comes, and pass signals on to it.

        With `logs`, stdout and stderr go to those two files, and from there to `echo`.
        """
        with suppress(OSError):
            sys.stdout.flush()
        with ExitStack() as stack:
            relay = stack.enter_context(Relay.installed(to_group=self.is_terragrunt))
            streams, catch_up = stack.enter_context(_logging_to(logs, echo)) if logs else ([], lambda: None)
            out, err = streams or (None, None)
            with self._explaining_a_failed_start():
                argv, folder, env = self._command_line(args)
                process = subprocess.Popen(
                    argv,
                    cwd=folder,
                    env=env,
                    stdout=out,
                    stderr=err,
                    close_fds=False,  # the engine needs inherited descriptors, as in -var-file=<(...)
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
        """Replace this process with the engine. Only on Windows does this return, with the engine's exit code."""
        with self._explaining_a_failed_start():
            argv, folder, _ = self._command_line(args)
            if folder not in (None, Path()):
                os.chdir(self.folder)
            return become(argv[0], argv[1:])

    def _command_line(self, args: Sequence[str]) -> tuple[list[str], Path | None, dict[str, str]]:
        """The argv, working folder and environment with which to start the program."""
        path = real_program(self.program)
        env = {**environment_for(path), **self.env}
        if self.by_chdir:
            return [path, f"-chdir={self.folder}", *args], None, env
        return [path, *args], self.folder, env

    @contextmanager
    def _explaining_a_failed_start(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            step = "Put it on PATH, or name it with --engine."
            raise TfmendError(self.program, f"it could not be started ({error.strerror})", step) from None


def is_installed(name: str) -> bool:
    """Whether the real engine of that name is on PATH. A tfmend stand-in under that name does not count."""
    try:
        return bool(shutil.which(name)) and Path(real_program(name)).stem == name
    except OSError:
        return False


def installed_engine(folder: Path = Path(), state_version: str = "") -> str:
    """The engine to use when no plan, log or lock file names one.

    That is whichever is on PATH. If both are, it is OpenTofu when its version is the one that wrote the state, and
    otherwise Terraform.
    """
    installed = [name for name in (TERRAFORM, TOFU) if is_installed(name)] or [TERRAFORM]
    if len(installed) == 2 and state_version and Engine(TOFU, folder).version().version == state_version:
        return TOFU
    return installed[0]


@contextmanager
def _logging_to(logs: Sequence[Path], echo: Echo) -> Iterator[tuple[list[int], Callable[[], None]]]:
    """Empty the two log files, for stdout and stderr, and get them ready for the engine.

    Yields the descriptors that the engine is to write to, and a function that echoes whatever was added to the logs
    since its last call. That function is called once more on leaving the context.
    """
    with ExitStack() as stack:
        readers = [stack.enter_context(_open_log(path, "rb")) for path in logs]

        def catch_up() -> None:
            # An error comes after the output that led to it, so stderr is read first and shown last.
            for descriptor, data in reversed([(STDERR, readers[1].read()), (STDOUT, readers[0].read())]):
                if data:
                    echo(descriptor, data)

        stack.callback(catch_up)
        descriptors = []
        for path, user_stream in zip(logs, (STDOUT, STDERR), strict=True):
            log = stack.enter_context(_open_log(path, "ab")).fileno()
            is_terminal = sys.platform != "win32" and os.isatty(user_stream)
            descriptors.append(stack.enter_context(_pseudo_terminal(user_stream, log)) if is_terminal else log)
        yield descriptors, catch_up


def _open_log(path: Path, mode: str) -> BinaryIO:
    descriptor = os.open(path, _OPEN_EMPTY_FOR_APPENDING, 0o600)
    return os.fdopen(descriptor, "rb") if mode == "rb" else os.fdopen(descriptor, "ab")


@contextmanager
def _pseudo_terminal(user_terminal: int, log: int) -> Iterator[int]:
    """A pseudo-terminal for the engine to write to. A forked process copies from it to the log.

    The engine wraps its text to the width of its terminal, so the pseudo-terminal gets the size of the user's.
    """
    reading_end, engine_end = os.openpty()
    tty.setraw(engine_end)
    with suppress(termios.error):
        termios.tcsetwinsize(engine_end, termios.tcgetwinsize(user_terminal))

    def copy() -> None:
        os.close(engine_end)
        while data := os.read(reading_end, 1 << 16):
            write(log, data)

    with forked(copy):
        os.close(reading_end)
        try:
            yield engine_end
        finally:
            os.close(engine_end)
