"""The workspace that a command acts on: its engine, its locked store, and a way to read how things stand."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tfmend.engine.commands import Engine
from tfmend.errors import TfmendError
from tfmend.evidence.state import State
from tfmend.report.lines import Line
from tfmend.sources.folder import Folder
from tfmend.sources.runs import Scope
from tfmend.sources.selection import Patience, Selection
from tfmend.sources.states import live_state, state_file
from tfmend.sources.store_writer import StoreWriter, writing
from tfmend.workflows.bookkeeping import follow
from tfmend.workflows.incident import Incident, load

Say = Callable[[Iterable[Line]], None]

GUARDED = "TFMEND_GUARDED"
"""Names the unit whose store a tfmend holds, so that a stand-in below its Terragrunt steps aside."""


@dataclass(frozen=True)
class Workspace:
    engine: Engine
    writer: StoreWriter
    selection: Selection
    scope: Scope
    say: Say

    @property
    def state_flag(self) -> list[str]:
        return [f"-state={Path(self.selection.state).absolute()}"] if self.selection.state else []

    def pull(self) -> State:
        """The state that the engine would use now."""
        if self.selection.state:
            return state_file(self.selection.state)
        return live_state(Folder(self.engine.folder), self.writer.store.workspace, self.engine)

    def read(self, pulled: State | None = None, in_a_hurry: bool = False) -> Incident:
        """The live incident. In a hurry, it does not wait for the backend's history."""
        hurried = replace(self.selection, history=None, since=None, patience=Patience(is_allowed=False))
        read = partial(load, hurried if in_a_hurry else self.selection, self.scope, pulled=pulled)
        live = read()
        return read() if follow(self.writer, live) else live

    def read_after_writing(self, before: Incident) -> Incident:
        """The live incident after tfmend has written the state, which the store is told."""
        after, state = self.pull(), before.evidence.state
        self.writer.wrote(state.serial if state else None, after)
        return self.read(after)


@contextmanager
def opened(incident: Incident, say: Say) -> Iterator[Workspace]:
    """The incident's workspace, with the live state. A copy may be old, and acting on it could condemn a new object."""
    selected = Folder(Path(incident.place.folder)).selected_workspace()
    if (theirs := incident.store.workspace) != selected:
        problem = f"it was made in workspace {theirs}, and {selected} is selected, so nothing was changed"
        raise TfmendError("the plan", problem, f"If {theirs} is the one that you mean, set TF_WORKSPACE={theirs}.")
    selection, engine = replace(incident.selection, state=None, next_plan=None), incident.engine
    with writing(incident.store) as writer:
        if engine.is_terragrunt:
            engine = engine.with_env({GUARDED: str(writer.store.root.parent.resolve())})
        yield Workspace(engine, writer, selection, Scope.LIVE, say)
