"""What the operations of one command share: the engine, the store, the live state, and whoever is watching."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tfmend.address import Address
from tfmend.engine.commands import Engine, Exit
from tfmend.errors import StoppedError, TfmendError
from tfmend.evidence.plan.model import Plan
from tfmend.recovery.choices import Choices
from tfmend.recovery.operations import Operation
from tfmend.recovery.policy import Activity, blocking
from tfmend.recovery.unpaid import StillOwed, standings
from tfmend.recovery.variables import as_json_file, filling_in, plan_to_follow
from tfmend.recovery.verification import Verification
from tfmend.report import messages
from tfmend.report.lines import Line
from tfmend.sources.files import write_private
from tfmend.sources.runs import Scope
from tfmend.sources.saved_plan import SavedPlan, saved_plan
from tfmend.sources.selection import Selection
from tfmend.sources.store import KeptRun
from tfmend.sources.store_writer import StoreWriter, writing
from tfmend.sources.variables import names_set_today
from tfmend.workflows.bookkeeping import follow
from tfmend.workflows.incident import Incident, load
from tfmend.workflows.retries import Retries

Say = Callable[[Iterable[Line]], None]

GUARDED = "TFMEND_GUARDED"
"""Names the unit whose store a tfmend holds, so that a stand-in below its Terragrunt steps aside."""


class DeclinedError(Exception):
    def __init__(self, operation: Operation) -> None:
        self.operation = operation


class Attendant:
    """Whoever starts the engine and answers the questions. This one is a script, whose flags have said yes."""

    def agrees(self, operation: Operation, saved: SavedPlan | None) -> bool | None:
        """Whether the operation has a yes. None if nobody was asked."""
        return None

    def accepts(self, result: Verification) -> bool:
        return not result.objections

    def plan(self, engine: Engine, flags: Sequence[str], path: Path) -> Exit:
        return engine.plan(flags, path)

    def apply(self, engine: Engine, flags: Sequence[str], saved: SavedPlan, logs: tuple[Path, Path]) -> Exit:
        return engine.run(["apply", *flags, str(saved.path.absolute())], logs)


@dataclass
class Execution:
    engine: Engine
    writer: StoreWriter
    selection: Selection
    scope: Scope
    say: Say
    choices: Choices = field(default_factory=Choices)
    attendant: Attendant = field(default_factory=Attendant)
    retries: Retries = field(default_factory=Retries)
    as_of: int | None = None
    """The serial of the state that the operations were worked out from."""
    known: Incident | None = None
    """The live incident, until something writes the state. None after an apply whose result could not be read."""
    plan_path: Path | None = None
    """Where to save a plan, if not in the store."""
    saved: SavedPlan | None = None
    """The plan that was made last, or that is to be applied."""
    fresh_plan: Plan | None = None
    """One that settled what was at risk, before a taint."""
    is_settled: bool = False
    found_it_stale: bool = False
    """The engine refused the last saved plan."""
    interrupted: bool = False
    """An apply's code can be 0 all the same, if only actions were cancelled."""

    def __post_init__(self) -> None:
        if self.engine.is_terragrunt:
            unit = str(self.writer.store.root.parent.resolve())
            self.engine = self.engine.with_env({GUARDED: unit})

    @property
    def live(self) -> Incident:
        if self.known is None:
            self.known = load(self.selection, self.scope)
            if follow(self.writer, self.known):
                self.known = load(self.selection, self.scope)
        return self.known

    @property
    def state_flag(self) -> list[str]:
        return [f"-state={Path(self.selection.state).absolute()}"] if self.selection.state else []

    def ask(self, operation: Operation) -> bool:
        """Whether a person said yes, and not only a flag. Raises DeclinedError at a no."""
        if (answer := self.attendant.agrees(operation, self.saved)) is False:
            raise DeclinedError(operation)
        return bool(answer)

    def unpaid(self, addresses: Iterable[Address]) -> dict[Address, StillOwed]:
        """Those that are still owed, by their present addresses. Stops if one may have been replaced."""
        found = standings(addresses, self.live.findings, self.live.evidence, self.choices.include, self.as_of)
        if doubtful := [address for address, standing in found.items() if standing is StillOwed.IN_DOUBT]:
            raise StoppedError(*messages.maybe_paid(doubtful))
        return {address: standing for address, standing in found.items() if standing is not StillOwed.PAID}

    def stop_if_blocked(self, activity: Activity) -> None:
        if found := blocking(self.live.findings.leftovers, activity, self.choices.handled):
            raise StoppedError(*messages.blocked(found[0]))

    def plan_unseen(self, flags: Sequence[str]) -> Plan | None:
        """A plan for tfmend's own eyes. None if it failed."""
        engine, scratch = self.engine.unseen().without_cli_args("plan"), KeptRun(self.writer.scratch)
        scratch.plan.unlink(missing_ok=True)
        argv = ["plan", "-input=false", *self.state_flag, *flags, f"-out={scratch.plan}"]
        ended = engine.run(argv, scratch.logs, lambda *_: None)
        if ended.interrupted:
            raise KeyboardInterrupt
        with suppress(TfmendError):
            return None if ended.code else replace(saved_plan(scratch.plan, engine).plan, source="a fresh plan")
        return None

    def with_variables(self, flags: Sequence[str], of: Plan | None = None, command: str = "plan") -> tuple[str, ...]:
        """The flags, with the values of the failed plan, or of the one named, wherever nothing sets one today."""
        given = (*(each for each in self.engine.given_variables(command) if each not in flags), *flags)
        failed, live = of or plan_to_follow(self.live.evidence), self.live.evidence
        if failed is None or not failed.variables or (set_today := names_set_today(self.engine, given)) is None:
            return given
        config = None if self.engine.is_terragrunt else live.config_now  # a unit's own files are only a part
        return (*self.variable_file(filling_in(failed, config or live.config, set_today)), *given)

    def variable_file(self, values: Mapping[str, Any]) -> tuple[str, ...]:
        path = self.writer.scratch / "plan.tfvars.json"
        write_private(path, as_json_file(values))
        return (f"-var-file={path}",) if values else ()

    @contextmanager
    def writing_state(self) -> Iterator[None]:
        before = self.live.evidence.state
        try:
            yield
        finally:
            self.known = None
        if after := self.live.evidence.state:
            self.writer.wrote(before.serial if before else None, after)


@contextmanager
def executing(incident: Incident, say: Say, choices: Choices, as_of: int | None = None) -> Iterator[Execution]:
    """An execution against the live state. A copy may be old, and acting on its word could condemn a new object."""
    selection = replace(incident.selection, state=None, next_plan=None)
    with writing(incident.store) as writer:
        yield Execution(incident.engine, writer, selection, Scope.LIVE, say, choices, as_of=as_of)
