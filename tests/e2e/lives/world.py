"""A team's folders, their backend and cloud, and the truth about them, kept in step as commands run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tests.e2e.faults.cloud import Fault
from tests.e2e.faults.http_backend import HttpBackend
from tests.e2e.faults.workspace import Workspace
from tests.e2e.lives.debts import Debts, Run
from tests.e2e.lives.root import Root
from tests.e2e.lives.states import State, parse_state
from tests.e2e.lives.traces import Files


@dataclass
class Clone:
    workspace: Workspace
    habit: str  # "guarded", "bare" or "runner"
    files: Files


class World:
    """With no `backend`, the clones share a file through the local one."""

    def __init__(self, truth: Workspace, root: Root, backend: HttpBackend | None) -> None:
        self.root, self._truth, self._backend = root, truth, backend
        self.debts = Debts(root.edges())
        self.runs: list[Run] = []
        self.step = 0
        self.clones: list[Clone] = []
        self._plans: dict[frozenset[str], dict[str, str]] = {}
        self._written = root.files()
        self._check_out(truth)
        self.here = self.clone("first", "guarded")

    @property
    def workspace(self) -> Workspace:
        return self.here.workspace

    def clone(self, name: str, habit: str) -> Clone:
        """A runner's folder is thrown away, so it is not among the clones."""
        truth = self._truth
        workspace = Workspace(truth.folder.with_name(name), truth.engine, truth.cloud, truth.env)
        self._check_out(workspace)
        made = Clone(workspace, habit, Files(workspace.folder))
        self.clones += [made] * (habit != "runner")
        return made

    def _check_out(self, workspace: Workspace) -> None:
        settings = f'"http" {{ address = "{self._backend.url}" }}' if self._backend else '"local" { path = "../state" }'
        workspace.write(self._written | {"backend.tf": f"terraform {{\n  backend {settings}\n}}\n"})
        workspace.run(workspace.engine, "init", "-no-color")

    def state(self) -> State:
        path = self._truth.folder.with_name("state")
        return parse_state(self._backend.state if self._backend else path.read_bytes() if path.exists() else b"")

    def write_configuration(self) -> None:
        files = self.root.files()
        # As a checkout does, leave the times of unchanged files alone.
        for workspace in {self._truth, self.workspace, *(each.workspace for each in self.clones)}:
            workspace.write({name: text for name, text in files.items() if self._written.get(name) != text})
        self._written = files
        self._plans.clear()

    @contextmanager
    def running(self, fault: Fault | None = None) -> Iterator[None]:
        """Arm the fault for the commands inside, then enter what they did. It has hit if `cloud.fault` is None."""
        cloud, before = self.workspace.cloud, self.state()
        start, cloud.fault = len(cloud.ledger), fault
        yield
        killed = fault is not None and cloud.fault is None and fault.kind.startswith("sigkill")
        cloud.fault = None
        self.runs.append(Run(self.step, cloud.ledger[start:], before, self.state(), self.root.settings(), killed))
        self.debts.observe(self.runs[-1])
        self.here.files.note(self.step)
        self._plans.clear()

    def plan(self, replace: frozenset[str] = frozenset()) -> dict[str, str]:
        """The action that a real, untargeted plan gives each instance that it changes. It writes no file."""
        if replace not in self._plans:
            addresses = self.root.addresses()
            names = {address: name for name, address in addresses.items()}
            # In parallel, -replace flags can make the engine drop a trigger. A lock would clear a killed run's.
            flags = ["-json", "-parallelism=1", "-lock=false", *(f"-replace={addresses[n]}" for n in sorted(replace))]
            output = self._truth.run(self._truth.engine, "plan", *flags).stdout
            changes = [
                line["change"] for line in map(json.loads, output.splitlines()) if line["type"] == "planned_change"
            ]
            # The deletes are of deposed objects, which share their instance's address.
            self._plans[replace] = {
                names[change["resource"]["addr"]]: change["action"]
                for change in changes
                if change["action"] in ("create", "update", "replace")
            }
        return self._plans[replace]

    def made_by_plan(self, replace: frozenset[str] = frozenset()) -> set[str]:
        return {name for name, action in self.plan(replace).items() if action != "update"}
