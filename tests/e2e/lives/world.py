"""A root's folder, its cloud and the truth about them, kept in step as commands run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from tests.e2e.faults.cloud import Fault
from tests.e2e.faults.workspace import Workspace
from tests.e2e.lives.debts import Debts, Run
from tests.e2e.lives.root import Root
from tests.e2e.lives.states import State, read_state
from tests.e2e.lives.traces import Files


class World:
    def __init__(self, workspace: Workspace, root: Root, keeps_backups: bool) -> None:
        self.workspace, self.root, self.keeps_backups = workspace, root, keeps_backups
        self.debts = Debts(root.edges())
        self.files = Files(workspace.folder)
        self.runs: list[Run] = []
        self.step = 0
        self._plans: dict[frozenset[str], dict[str, str]] = {}
        self._written: dict[str, str] = {}

    def state(self) -> State:
        return read_state(self.workspace.folder / "terraform.tfstate")

    def write_configuration(self) -> None:
        files = self.root.files()
        # As a checkout does, leave the times of unchanged files alone.
        self.workspace.write({name: text for name, text in files.items() if self._written.get(name) != text})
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
        self.files.note(self.step)
        self._plans.clear()
        for backup in [] if self.keeps_backups else list(self.workspace.folder.glob("*.backup")):
            backup.unlink()

    def plan(self, replace: frozenset[str] = frozenset()) -> dict[str, str]:
        """The action that a real, untargeted plan gives each instance that it changes. It writes no file."""
        if replace not in self._plans:
            addresses = self.root.addresses()
            names = {address: name for name, address in addresses.items()}
            # In parallel, -replace flags can make the engine drop a trigger. A lock would clear a killed run's.
            flags = ["-json", "-parallelism=1", "-lock=false", *(f"-replace={addresses[n]}" for n in sorted(replace))]
            output = self.workspace.run(self.workspace.engine, "plan", *flags).stdout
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
