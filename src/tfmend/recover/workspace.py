"""The workspace that a command acts on, and the ways of running and showing the engine's plan and apply there."""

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
from tfmend.system.generated import remove_generated_files
from tfmend.system.root.folder import Folder
from tfmend.system.root.saved_plan import SavedPlan
from tfmend.system.root.selection import Selection, TimeLimit
from tfmend.system.root.states import live_state, state_file
from tfmend.system.store import SavedRun
from tfmend.system.store_writer import StoreWriter, writing

Say = Callable[[Iterable[Line]], None]
"""Prints tfmend's own messages."""

GUARDED = "TFMEND_GUARDED"
"""The environment variable that names the Terragrunt unit whose store this tfmend has locked.

Terragrunt may be set up to call tfmend in place of the engine. That inner tfmend sees the variable, and runs the engine
directly.
"""


@dataclass(frozen=True)
class Workspace:
    """An engine, the store with its lock held, and what is needed to read the incident again after each step."""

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
        """Read the incident again, with the state `pulled` if given. `in_a_hurry` skips the backend's state history."""
        hurried = replace(self.selection, history=None, since=None, time_limit=TimeLimit(is_allowed=False))
        read = partial(load, hurried if in_a_hurry else self.selection, self.scope, pulled=pulled)
        live = read()
        return read() if follow(self.writer, live) else live

    def read_after_writing(self, before: Incident) -> Incident:
        """Record that the state's new serial is tfmend's own doing, and read the incident again."""
        after, state = self.pull(), before.evidence.state
        self.writer.wrote(state.serial if state else None, after)
        return self.read(after)


@contextmanager
def opened(incident: Incident, say: Say) -> Iterator[Workspace]:
    """Lock the store, and give the workspace to act on. Refuses an incident of a workspace that is not selected.

    The workspace ignores --state and reads the live state. A copy may be old, and acting on it could replace an object
    that has been replaced already.
    """
    selected = Folder(Path(incident.place.folder)).selected_workspace()
    if (theirs := incident.store.workspace) != selected:
        problem = f"it was made in workspace {theirs}, and {selected} is selected, so nothing was changed"
        raise TfmendError("the plan", problem, f"If {theirs} is the one that you mean, set TF_WORKSPACE={theirs}.")
    selection, engine = replace(incident.selection, state=None, next_plan=None), incident.engine
    with writing(incident.store) as writer:
        remove_generated_files(engine.folder)
        if engine.is_terragrunt:
            engine = engine.with_env({GUARDED: str(writer.store.root.parent.resolve())})
        yield Workspace(engine, writer, selection, Scope.LIVE, say)


class Display:
    """Runs the engine's plan and apply, and shows them as two separate commands, as a script would."""

    def plan(self, engine: Engine, flags: Sequence[str], path: Path) -> Exit:
        return engine.plan(flags, path)

    def apply(self, engine: Engine, flags: Sequence[str], saved: SavedPlan, logs: tuple[Path, Path]) -> Exit:
        return engine.run(["apply", *flags, str(saved.path.absolute())], logs)


class AsOneApply(Display):
    """Runs the plan and its apply, and joins their output so that it reads as one `terraform apply`."""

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
    """Plan, and drop the engine's advice to apply the saved file, which is only temporary.

    The transcript filters that advice out, since TF_IN_AUTOMATION would hide more than that.
    """
    logs = SavedRun(out.parent).logs
    return engine.without_cli_args("plan").run(["plan", *flags, f"-out={out}"], logs, transcript.planning)
