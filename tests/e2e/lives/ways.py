"""The ways in which people run an apply, and the files that each leaves in the folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from random import Random
from subprocess import CompletedProcess

from tests.e2e.faults.cloud import Fault
from tests.e2e.faults.workspace import StepFailed
from tests.e2e.lives.judge import Allowance, Judge

_NO_LOG = "../unlogged.txt"
_REFUSALS = (1, 3)  # tfmend could not check, or wants a person


class Ways:
    """One step's worth. Each way adds what happened to `story`."""

    def __init__(self, judge: Judge, rng: Random, new_names: bool) -> None:
        self.judge, self.world, self.workspace = judge, judge.world, judge.world.workspace
        self.story: list[str] = []
        step = self.world.step
        self._plan, self._log = (f"{step}.tfplan", f"apply-{step}.log") if new_names else ("tfplan", "apply.log")
        self._style = rng.choice(([], ["-no-color"], ["-json"]))
        self._kept_share = rng.uniform(0.3, 0.9) if rng.random() < 0.1 else None
        self._logs_script = rng.random() < 0.5
        self._bare = rng.choices((self.saved_plan, self.log_only, self.unlogged), (2, 1, 3))[0]
        if judge.is_healthy:
            self._kept_share = None

    def apply(self, args: list[str], fault: Fault | None) -> None:
        """As whoever is at work does it."""
        {"guarded": self.guarded, "runner": self.pipeline, "bare": self._bare}[self.world.here.habit](args, fault)

    def pipeline(self, args: list[str], fault: Fault | None) -> None:
        """The job that the manual recommends."""
        self._kept_share = None
        self.saved_plan(args, fault)
        allowance = self.judge.allowance(self.world.here) if not self.judge.is_healthy else Allowance(set(), set())
        with self.world.running():
            files = ("--plan", self._plan, "--log", self._log, "--engine", self.workspace.engine)
            result = self.workspace.run("tfmend", "ci", "--taint", *files, log=_NO_LOG)
        self.judge.output(result.stdout)
        self.judge.run(result.stdout if result.returncode else "")
        self.judge.taints(allowance)

    def saved_plan(self, args: list[str], fault: Fault | None) -> None:
        self.story += [f"{self._plan} and {self._log}", *self._style]
        with self.world.running(fault):
            planning = self._engine("plan", f"-out={self._plan}", *args, log=_NO_LOG)
            if planning.returncode:
                self._ended(planning, fault)
                return
            self._ended(self._engine("apply", *self._style, self._plan, log=self._log), fault)
            self._cut_log()

    def log_only(self, args: list[str], fault: Fault | None) -> None:
        self.story += [f"only {self._log}", *self._style]
        with self.world.running(fault):
            self._ended(self._engine("apply", "-auto-approve", *self._style, *args, log=self._log), fault)
            self._cut_log()

    def unlogged(self, args: list[str], fault: Fault | None) -> None:
        self.story.append("no log")
        with self.world.running(fault):
            self._ended(self._engine("apply", "-auto-approve", "-no-color", *args, log=_NO_LOG), fault)

    def plan_only(self) -> None:
        self.story.append(f"{self._plan} never applied")
        with self.world.running():
            self._engine("plan", f"-out={self._plan}")

    def guarded(self, args: list[str], fault: Fault | None) -> None:
        self.story.append("tfmend apply")
        style = [flag for flag in self._style if flag != "-json"]
        asked = {name for name, address in self.world.root.addresses().items() if f"-replace={address}" in args}
        with self._answerable(fault, frozenset(asked)):
            argv = ("tfmend", "apply", "--engine", self.workspace.engine, "-auto-approve", *style, *args)
            result = self.workspace.run(*argv, may_fail=True)
            if fault is None:
                self.judge.run(result.stderr or "exit code" * bool(result.returncode))
            result.stdout += result.stderr
            self.judge.output(result.stdout, quotes_engine=True)
            self._ended(result, fault, _REFUSALS)
        self.world.here.files.guarded.add(self.world.step)

    def script(self, fault: Fault | None) -> None:
        self.story.append("tfmend commands")
        with self._answerable(fault):
            # Only stdout may reach sh, so the script goes through a file.
            flags = "--apply --handled orphans --handled deposed"
            command = f"tfmend commands --engine {self.workspace.engine} {flags} > ../script.sh"
            result = self.workspace.run("sh", "-c", command, log=_NO_LOG)
            script = (self.workspace.folder / "../script.sh").read_text(encoding="utf-8")
            self.judge.output(script + result.stdout)
            if script and not result.returncode:
                self.story.append(f"sh > {self._log}" if self._logs_script else "sh")
                result = self.workspace.run("sh", stdin=script, log=self._log if self._logs_script else _NO_LOG)
                self.judge.output(result.stdout, quotes_engine=True)
            self._ended(result, fault, _REFUSALS)

    @contextmanager
    def _answerable(self, fault: Fault | None, asked: frozenset[str] = frozenset()) -> Iterator[None]:
        """A run in which tfmend chooses what to replace, besides what a person `asked` for."""
        allowance = self.judge.allowance(self.world.here, asked)
        with self.world.running(fault):
            yield
        self.judge.creates(allowance)
        self.judge.counts["tfmend runs"] += 1

    def _engine(self, *args: str, log: str | None = None) -> CompletedProcess[str]:
        return self.workspace.run(self.workspace.engine, *args, log=log)

    def _ended(self, result: CompletedProcess[str], fault: Fault | None, allowed: tuple[int, ...] = ()) -> None:
        if fault and self.workspace.cloud.fault is None:
            self.story.append(f"{fault.operation} of {fault.name} {fault.kind}")
        elif any(arg.startswith("-target") for arg in result.args) and "Cycle: " in result.stdout:
            self.story.append("a cycle")  # the engines' own fault, when a target has a deposed object
        elif result.returncode in allowed:
            self.story.append(f"exit {result.returncode}")
            self.judge.counts["stopped"] += 1
        elif result.returncode:
            raise StepFailed(f"{' '.join(result.args)} exited {result.returncode}:\n{result.stdout[-2000:]}")

    def _cut_log(self) -> None:
        if self._kept_share:
            path = self.workspace.folder / self._log
            os.truncate(path, int(path.stat().st_size * self._kept_share))
            self.story.append("log cut")
