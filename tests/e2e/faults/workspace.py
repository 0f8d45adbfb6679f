"""A folder in which engines and tfmend run, and the same for the `faulty` provider."""

import json
import os
import shlex
import signal
import subprocess
import sysconfig
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tests.e2e.faults.cloud import Cloud


class StepFailed(Exception):
    """A command failed with no fault to explain it."""


@dataclass(frozen=True)
class Change:
    address: str
    name: str
    actions: list[str]
    reason: str | None
    after: dict[str, object] | None
    """Without what is unknown."""

    @property
    def replaces(self) -> bool:
        return len(self.actions) == 2

    @property
    def owed(self) -> bool:
        return self.reason in ("replace_by_triggers", "replace_by_request")


class Checkout:
    """Runs commands in a root module's folder. Every command and its output go to transcript.txt beside the folder."""

    def __init__(self, folder: Path, engine: str, env: dict[str, str]) -> None:
        self.folder, self.engine = folder, engine
        # The tfmend beside this Python, whether or not its environment is activated.
        path = os.pathsep.join((os.environ["PATH"], sysconfig.get_path("scripts")))
        self.env = os.environ | env | {"CHECKPOINT_DISABLE": "1", "TF_CLI_CONFIG_FILE": os.devnull, "PATH": path}

    def write(self, files: dict[str, str]) -> None:
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text, encoding="utf-8")

    def run(
        self, *argv: str, stdin: str = "", log: str | None = None, may_fail: bool = False
    ) -> subprocess.CompletedProcess[str]:
        """With `log`, stdout and stderr are merged and kept in that file, and the command may fail."""
        pipe = subprocess.PIPE
        errors = subprocess.STDOUT if log else pipe
        with subprocess.Popen(
            argv, cwd=self.folder, env=self.env, stdin=pipe, stdout=pipe, stderr=errors, encoding="utf-8"
        ) as process:
            self._pid = process.pid
            self._started(process.pid)
            try:
                out, err = process.communicate(stdin, timeout=180)
            except subprocess.TimeoutExpired:
                self.kill()
                raise StepFailed(f"{shlex.join(argv)} hung") from None
        with (self.folder.parent / "transcript.txt").open("a", encoding="utf-8") as transcript:
            transcript.write(f"$ {shlex.join(argv)}\n{out}{err or ''}[exit {process.returncode}]\n\n")
        if log:
            self.write({log: out})
        elif process.returncode and not may_fail:
            raise StepFailed(f"{shlex.join(argv)} exited {process.returncode}:\n{(out + err)[-2000:]}")
        return subprocess.CompletedProcess(argv, process.returncode, out, err or "")

    def kill(self) -> None:
        """Kill the running command and all that it started, as the loss of a runner does."""
        for pid in family(self._pid):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def _started(self, pid: int) -> None:
        pass


class Workspace(Checkout):
    """A checkout whose engine the cloud can interrupt or kill. `env` is what `provider.serve` yields."""

    def __init__(self, folder: Path, engine: str, cloud: Cloud, env: dict[str, str]) -> None:
        super().__init__(folder, engine, env)
        self.cloud = cloud

    def plan(self, *args: str, out: str = "../truth.tfplan") -> list[Change]:
        """Plan for real. By default the file is kept where tfmend will not look."""
        self.run(self.engine, "plan", "-no-color", f"-out={out}", *args)
        changes = json.loads(self.run(self.engine, "show", "-json", out).stdout)["resource_changes"]
        return [
            Change(
                each["address"],
                (change["after"] or change["before"])["name"],
                change["actions"],
                reason,
                change["after"],
            )
            for each in changes
            if each["type"].startswith("faulty_")
            for change, reason in [(each["change"], each.get("action_reason"))]
        ]

    def healthy_ids(self) -> set[str]:
        """The objects that state holds as current and untainted."""
        resources = json.loads((self.folder / "terraform.tfstate").read_bytes())["resources"]
        managed = (resource for resource in resources if resource["mode"] == "managed")
        instances = (instance for resource in managed for instance in resource["instances"])
        return {each["attributes"]["id"] for each in instances if not each.keys() & {"deposed", "status"}}

    def _started(self, pid: int) -> None:
        self.cloud.signal_engine = lambda number: self._signal_engine(pid, number)

    def _signal_engine(self, started: int, number: int) -> None:
        # The engine may be the process we started, or run under sh or tfmend in a session of its own.
        (pid,) = (pid for pid, name in family(started).items() if name == Path(self.engine).name)
        os.kill(pid, number)


def family(root: int) -> dict[int, str]:
    """A process and its descendants, with their program names."""
    table = subprocess.run(["ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "comm="], capture_output=True, text=True)
    rows = [line.split(None, 2) for line in table.stdout.splitlines()]
    pids = [str(root)]
    for parent in pids:
        pids += [pid for pid, ppid, _ in rows if ppid == parent]
    return {int(pid): Path(name).name for pid, _, name in rows if pid in pids}
