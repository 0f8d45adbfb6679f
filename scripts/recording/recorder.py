"""Runs an engine on a scratch copy of an incident's configuration, and keeps what it leaves behind."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from recording.privacy import leaks


class RecordingError(Exception):
    """The incident did not go as its story says, so the old recording stays."""


@dataclass(frozen=True)
class Tools:
    plugins: Path | None
    moto: str


class Recorder:
    def __init__(self, folder: Path, scratch: Path, tools: Tools, cleanup: ExitStack) -> None:
        self.folder, self.scratch, self.tools, self.cleanup = folder, scratch, tools, cleanup
        self.work = scratch / "work"
        self.engine = "terraform"
        self.style = ["-no-color"]
        self.files: dict[str, bytes] = {}
        # Nothing else is inherited, so no real credentials or TF_* settings can reach a run.
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(scratch),
            "CHECKPOINT_DISABLE": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "TF_CLI_CONFIG_FILE": str(scratch / "cli.tfrc"),
        }
        self.install_from(tools.plugins or scratch)
        for source in [*folder.rglob("*.tf"), *folder.glob("terraform.tfvars")]:
            copy = self.work / source.relative_to(folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)

    def install_from(self, mirror: Path) -> None:
        settings = f"provider_installation {{\n  filesystem_mirror {{\n    path = {json.dumps(str(mirror))}\n  }}\n}}\n"
        Path(self.env["TF_CLI_CONFIG_FILE"]).write_text(settings)

    def run(self, *args: str, code: int = 0, interrupt_after: float | None = None) -> bytes:
        """Return stdout and stderr in the order they were written."""
        if not shutil.which(self.engine):
            raise RecordingError(f"{self.engine} is not on PATH")
        with subprocess.Popen(
            [self.engine, *args],
            cwd=self.work,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            try:
                output, _ = process.communicate(timeout=interrupt_after or 600)
            except subprocess.TimeoutExpired:
                process.send_signal(signal.SIGINT)
                output, _ = process.communicate()
        if process.returncode != code:
            raise RecordingError(f"{args[0]} exited {process.returncode}, not {code}:\n{output.decode()}")
        return output

    def first_release(self, workspace: str | None = None) -> None:
        self.run("init")
        if workspace:
            self.run("workspace", "new", workspace)
        self.run("apply", "-auto-approve", "-no-color", "-var=release=1")

    def plan(self, *args: str) -> None:
        self.files["more/plan.log"] = self.run("plan", *self.style, *args, "-out=tfplan")
        self.files["more/plan.json"] = self.run("show", "-json", "tfplan")
        self.keep("tfplan")

    def apply(self, *, says: str, code: int = 1, interrupt_after: float | None = None) -> None:
        log = self.files["apply.log"] = self.run(
            "apply", *self.style, "tfplan", code=code, interrupt_after=interrupt_after
        )
        if says.encode() not in log:
            raise RecordingError(f"the apply never said {says!r}:\n{log.decode()}")

    def keep(self, name: str) -> None:
        self.files[name] = (self.work / name).read_bytes()

    def aftermath(self, *next_changes: str, state: bytes | None = None) -> None:
        """Keep the state and a fresh plain plan, which must change exactly the given addresses."""
        self.files["terraform.tfstate"] = state or self.run("state", "pull")
        self.files["more/state.json"] = self.run("show", "-json")
        self.run("plan", "-no-color", "-out=next.tfplan")
        plan = self.files["more/next-plan.json"] = self.run("show", "-json", "next.tfplan")
        changes = {
            each["address"]: each["change"]
            for each in json.loads(plan)["resource_changes"]
            if each["change"]["actions"] != ["no-op"]
        }
        if set(changes) != set(next_changes):
            raise RecordingError(f"the next plan should change {list(next_changes)}, but has {json.dumps(changes)}")

    def publish(self) -> None:
        places = [self.scratch, self.folder.parents[2], self.tools.plugins]
        found = [leak for name, data in self.files.items() for leak in leaks(name, data, filter(None, places))]
        if found:
            raise RecordingError("the recording describes this machine:\n" + "\n".join(found))
        for name, data in self.files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_bytes(data)
