"""The workspace that a command acts on: its engine, its locked store, and a way to read how things stand."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tfmend.errors import TfmendError
from tfmend.incident.load import Incident, load
from tfmend.incident.runs import Scope
from tfmend.read.state import State
from tfmend.recover.records import follow
from tfmend.report.as_the_engine import Transcript
from tfmend.report.lines import Line
from tfmend.system.arguments import EngineArguments
from tfmend.system.engine import Engine, Exit, write
from tfmend.system.root.folder import Folder
from tfmend.system.root.saved_plan import SavedPlan
from tfmend.system.root.selection import Selection, TimeLimit
from tfmend.system.root.states import live_state, state_file
from tfmend.system.store import SavedRun
from tfmend.system.store_writer import StoreWriter, writing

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
        hurried = replace(self.selection, history=None, since=None, time_limit=TimeLimit(is_allowed=False))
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


# MERGED: How the engine's plan and apply are started and shown.


class Display:
    """Two commands of the engine, one after the other, as in a script."""

    def plan(self, engine: Engine, flags: Sequence[str], path: Path) -> Exit:
        return engine.plan(flags, path)

    def apply(self, engine: Engine, flags: Sequence[str], saved: SavedPlan, logs: tuple[Path, Path]) -> Exit:
        return engine.run(["apply", *flags, str(saved.path.absolute())], logs)


class AsOneApply(Display):
    """The plan and its apply, joined to read as one `terraform apply`."""

    def __init__(self, arguments: EngineArguments, defers_warnings: bool = False) -> None:
        self.arguments, self.transcript = arguments, Transcript(write, defers_warnings)

    def plan(self, engine: Engine, flags: Sequence[str], path: Path) -> Exit:
        ended = plan_without_advice(engine, self.transcript, flags, path)
        self.transcript.planned(ended.code == 0)
        return ended

    def apply(self, engine: Engine, flags: Sequence[str], saved: SavedPlan, logs: tuple[Path, Path]) -> Exit:
        words = ["apply", *self.arguments.apply, *flags, str(saved.path.absolute())]
        ended = engine.without_cli_args("apply").run(words, logs, self.transcript.applying)
        self.transcript.end()
        return ended


def plan_without_advice(engine: Engine, transcript: Transcript, flags: Sequence[str], out: Path) -> Exit:
    """Plan, with no advice to apply a file that is about to go. TF_IN_AUTOMATION would hide more than that."""
    logs = SavedRun(out.parent).logs
    return engine.without_cli_args("plan").run(["plan", *flags, f"-out={out}"], logs, transcript.planning)
