"""Decides from the folder's files, and never from a report, whether any tool could have seen a loss."""

from dataclasses import dataclass, field
from pathlib import Path
from zipfile import is_zipfile

from tests.e2e.lives.debts import Firing
from tests.e2e.lives.states import State, read_state, states_in_plan


@dataclass
class Traces:
    """What the folder holds now. Runs go by their numbers."""

    states: list[State]  # the present one first, then backups and those inside plans
    plans: set[int] = field(default_factory=set)
    logs: list[tuple[int, str]] = field(default_factory=list)  # tfmend's own record counts as one
    guarded: set[int] = field(default_factory=set)  # tfmend saw these whole, whatever it has kept

    @property
    def runs(self) -> set[int]:
        return self.plans | {run for run, _ in self.logs}

    def shows_run(self, run: int) -> bool:
        return run in self.runs | self.guarded

    def hides_creation(self, name: str, run: int) -> bool:
        """Whether every run on file came before it, and no state or log of theirs holds the instance."""
        is_unseen = not any(name in state.current for state in self.states[1:])
        label = name.rpartition("/")[2].partition("-")[0]
        is_unlogged = not any(f".{label}" in text for _, text in self.logs)
        return is_unseen and is_unlogged and not self.guarded and all(each < run for each in self.runs)

    def witness(self, dependent: str, firing: Firing) -> str | None:
        """What gives the loss away, or None if it is invisible."""
        if self.shows_run(firing.run):
            return "that run's own plan or log"
        if firing.alters_values and self._shows_new(dependent, firing) and (old := self._shows_old(firing)):
            return old
        return next(filter(None, (self.witness(firing.trigger, cause) for cause in firing.causes)), None)

    def _shows_new(self, dependent: str, firing: Firing) -> bool:
        # A state from before the dependent existed lacks the trigger too, and that says nothing.
        views = (state.current.get(firing.trigger) for state in self.states if dependent in state.current)
        return any(view not in firing.earlier for view in views)

    def _shows_old(self, firing: Firing) -> str | None:
        if any(state.current.get(firing.trigger) in firing.earlier for state in self.states):
            return "an earlier state, in a plan or a backup"
        if any(run < firing.run for run in self.plans):
            return "an earlier plan"
        old_id, present = firing.earlier[-1]["id"], self.states[0].current.get(firing.trigger, {})
        if old_id != present.get("id") and any(old_id in text for run, text in self.logs if run < firing.run):
            return "the trigger's old id in a log"
        if self.runs and max(self.runs) < firing.run:
            return "a state that is newer than every run on file"
        return None


class Files:
    """Remembers which run wrote each file."""

    def __init__(self, folder: Path) -> None:
        self.guarded: set[int] = set()
        self._folder = folder
        self._written: dict[Path, tuple[int, int]] = {}

    def note(self, run: int) -> None:
        """Credit this run with whatever is new or rewritten."""
        patterns = ("*tfplan", "**/*.log", ".tfmend/**/plan", ".tfmend/**/record.json")
        for path in (path for pattern in patterns for path in self._folder.glob(pattern)):
            time = path.stat().st_mtime_ns
            if self._written.get(path, (None, None))[1] != time:
                self._written[path] = (run, time)

    def traces(self) -> Traces:
        names = [self._folder / "terraform.tfstate", *self._folder.glob("*.backup")]
        traces = Traces([read_state(path) for path in names], guarded=self.guarded)
        for path, (run, _) in self._written.items():
            if is_zipfile(path):
                traces.plans.add(run)
                traces.states += states_in_plan(path)
            elif path.exists():
                traces.logs.append((run, path.read_text(encoding="utf-8", errors="replace")))
        return traces
