"""The one place that runs a recovery's operations. Each asks the policy and the live state first."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from tfmend.address import Address
from tfmend.engine import Engine, Exit
from tfmend.engine.signals import uninterrupted
from tfmend.errors import StoppedError, TfmendError
from tfmend.evidence.bundle import Settlement
from tfmend.evidence.log.model import Ending, Run
from tfmend.evidence.plan.model import Plan
from tfmend.recovery.choices import Choices
from tfmend.recovery.operations import BACKUP, MakePlan, PushState, Taint
from tfmend.recovery.planner import leftover_operations
from tfmend.recovery.policy import Activity, blocking
from tfmend.recovery.side_effects import protected, with_destroy_provisioners
from tfmend.recovery.unpaid import Standing, standings
from tfmend.recovery.variables import plan_to_follow, values_of
from tfmend.recovery.verification import moves_in
from tfmend.report import messages
from tfmend.report.lines import Line
from tfmend.sources.config import folder_config, has_config
from tfmend.sources.files import write_private
from tfmend.sources.folder import Folder
from tfmend.sources.runs import Scope
from tfmend.sources.saved_plan import SavedPlan, saved_plan
from tfmend.sources.selection import Selection
from tfmend.sources.states import live_state
from tfmend.sources.store import KeptRun
from tfmend.sources.store_writer import StoreWriter, writing
from tfmend.workflows.bookkeeping import close_if_settled, record_actions, record_replacements, settle, was_refused
from tfmend.workflows.incident import Incident, load

Say = Callable[[Iterable[Line]], None]
Planner = Callable[[Sequence[str], Path], Exit]
Runner = Callable[[tuple[Path, Path]], Exit]
"""Applies, with the output in those logs."""

GUARDED = "TFMEND_GUARDED"
"""Names the unit whose store a tfmend holds, so that a stand-in below its Terragrunt steps aside."""


class Applied(NamedTuple):
    code: int
    incident: Incident | None
    """Afterwards. None if the engine refused the plan, or if the result could not be read."""
    is_settled: bool = False
    interrupted: bool = False
    """The code can be 0 all the same, if only actions were cancelled."""


class Executor:
    """`as_of` is the serial of the state that the operations were worked out from."""

    def __init__(
        self,
        engine: Engine,
        writer: StoreWriter,
        selection: Selection,
        scope: Scope,
        say: Say,
        as_of: int | None = None,
        live: Incident | None = None,
    ) -> None:
        if engine.is_terragrunt:
            engine = replace(engine, env={**engine.env, GUARDED: str(writer.store.root.parent.resolve())})
        self.engine, self.writer, self.say = engine, writer, say
        self._selection, self._scope, self._as_of = selection, scope, as_of
        self._live = live

    @property
    def live(self) -> Incident:
        self._live = self._live or load(self._selection, self._scope)
        return self._live

    def unpaid(self, addresses: Iterable[Address], choices: Choices) -> dict[Address, Standing]:
        """By the address that each has now. Stops if one may have been replaced."""
        found = standings(addresses, self.live.findings, choices.include, self._as_of)
        if doubtful := [address for address, standing in found.items() if standing is Standing.IN_DOUBT]:
            raise StoppedError(*messages.maybe_paid(doubtful))
        return {address: standing for address, standing in found.items() if standing is not Standing.PAID}

    def stop_if_blocked(self, activity: Activity, choices: Choices) -> None:
        if found := blocking(self.live.findings.leftovers, activity, choices.handled):
            raise StoppedError(*messages.blocked(found[0]))

    def push_state(self, choices: Choices) -> bool:
        """Whether the backend still lacked it."""
        live = self.live
        operations = leftover_operations(live.findings.leftovers, live.place)
        push = next((each for each in operations if isinstance(each, PushState)), None)
        if push is None:
            return False
        self.stop_if_blocked(Activity.PUSH_STATE, choices)
        back_up, overwrite = push.commands(live.place)
        write_private(self.engine.folder / BACKUP, self.engine.capture(*back_up.argv[1:]))
        with self.writing_state():
            self.engine.capture(*overwrite.argv[1:])
        self.say(messages.pushed())
        return True

    def taint(self, operation: Taint, choices: Choices) -> list[Address]:
        """Those that it tainted."""
        due = [each for each, standing in self.unpaid(operation.addresses, choices).items() if standing is Standing.DUE]
        if not due:
            return []
        self.stop_if_blocked(Activity.TAINT, choices)
        live, tainted = self.live, list[Address]()
        state_file = [f"-state={Path(self._selection.state).absolute()}"] if self._selection.state else []
        skipped = protected(due, live.evidence.config_now or live.evidence.config)
        self.say(messages.before_taint(skipped, with_destroy_provisioners(due, live.evidence.config)))
        with self.writing_state():
            try:
                for address in (each for each in due if each not in skipped):
                    self.engine.capture(*live.place.engine("taint", *state_file, str(address))[1:])
                    tainted.append(address)
            finally:
                settle(self.writer, tainted, Settlement.TAINTED, live)
                self.say(messages.tainted(tainted))
        return tainted

    def plan_recovery(self, operation: MakePlan, choices: Choices, path: Path) -> tuple[Exit, SavedPlan | None]:
        """With only the replacements that are still owed."""
        self.stop_if_blocked(Activity.RECOVER, choices)
        unpaid = tuple(self.unpaid(operation.replace, choices))
        path.unlink(missing_ok=True)  # an older plan must not pass for this one
        arguments = (*self.engine.early_variables(), *self.failed_values(), *operation.arguments)  # the last one wins
        return self.plan(msgspec.structs.replace(operation, replace=unpaid, arguments=arguments), path)

    def failed_values(self) -> tuple[str, ...]:
        """The flag that gives the failed plan's values, for as long as they are the right ones."""
        failed, folder = plan_to_follow(self.live.findings.history), self.engine.folder
        if failed is None:
            return ()
        config = folder_config(folder, self.live.evidence.engine.name) if has_config(folder) else None
        return self._variable_file(values_of(failed, config))

    def plan(self, operation: MakePlan, path: Path, planner: Planner | None = None) -> tuple[Exit, SavedPlan | None]:
        """There is no plan if planning failed or was interrupted."""
        ended = (planner or self.engine.plan)(operation.flags, path)
        if ended.interrupted or ended.code not in (0, 2) or not path.exists():
            return ended, None
        saved = saved_plan(path, self.engine)
        moved = {old: new for old, new in moves_in(saved.plan).items() if old in operation.replace}
        if not moved or moved.keys() & set(moved.values()):
            return ended, saved
        self.say(messages.planning_again(list(moved)))
        renamed = tuple(moved.get(each, each) for each in operation.replace)
        return self.plan(msgspec.structs.replace(operation, replace=renamed), path, planner)

    def apply_recovery(self, saved: SavedPlan, arguments: Sequence[str], choices: Choices) -> Applied:
        self.stop_if_blocked(Activity.RECOVER, choices)
        if saved.plan.engine.checks_variables_at_apply:
            config = saved.plan.config or self.live.evidence.config
            arguments = (*self._variable_file(values_of(saved.plan, config)), *arguments)
        early = self.engine.early_variables() if saved.plan.engine.takes_early_variables_at_apply else ()
        return self.apply(saved, (*early, *arguments))

    def apply(self, saved: SavedPlan, arguments: Sequence[str]) -> Applied:
        return self.apply_by(saved, partial(self.engine.run, ["apply", *arguments, str(saved.path.absolute())]))

    def apply_by(self, saved: SavedPlan, run: Runner) -> Applied:
        """Keeps the plan and the log until nothing is owed. Nothing after the engine's run may change its code."""
        kept = self.writer.begin(saved.data, self._lineage_of(saved.plan))
        try:
            ended = run(kept.logs)
        except TfmendError:  # it never started
            self.writer.withdraw(kept)
            raise
        with uninterrupted():
            if ended.is_wrapped and (told := kept.run()) and told.ending is not Ending.COMPLETE:
                # A wrapper's 0 can hide a crash, and its own death need not be the engine's.
                ended = ended._replace(code=1)
            self.writer.finish(kept, ended.code)
            logged = kept.run() if ended.code or saved.plan.invocations else None
            interrupted = ended.interrupted or bool(logged and logged.interrupts)
            return self._conclude(saved, kept, logged, ended.code)._replace(interrupted=interrupted)

    def _conclude(self, saved: SavedPlan, kept: KeptRun, logged: Run | None, code: int) -> Applied:
        if code and was_refused(logged):
            self.writer.withdraw(kept)
            return Applied(code, None)
        self._live = None
        try:
            record_replacements(self.writer, self.live, saved.plan.serial)
            record_actions(self.writer, self.live)
        except TfmendError as error:
            self.say(messages.could_not_check(error))
            return Applied(code, None)
        return Applied(code, self.live, close_if_settled(self.writer, self.live))

    def _lineage_of(self, plan: Plan) -> str:
        """An encrypted plan is read as its `show -json`, which has none."""
        if plan.serial is not None:
            return plan.lineage
        folder = Folder(self.engine.folder)
        return live_state(folder, self.writer.store.workspace, self.engine).lineage

    def _variable_file(self, values: Mapping[str, Any]) -> tuple[str, ...]:
        path = self.writer.scratch / "plan.tfvars.json"
        write_private(path, msgspec.json.encode(values))
        return (f"-var-file={path}",) if values else ()

    @contextmanager
    def writing_state(self) -> Iterator[None]:
        before = self.live.evidence.state
        try:
            yield
        finally:
            self._live = None
        if after := self.live.evidence.state:
            self.writer.wrote(before.serial if before else None, after)


@contextmanager
def executing(incident: Incident, say: Say, as_of: int | None) -> Iterator[Executor]:
    """A copy of the state may be old, and acting on its word could condemn a new object."""
    selection = replace(incident.selection, state=None, next_plan=None)
    with writing(incident.store) as writer:
        yield Executor(incident.engine, writer, selection, Scope.LIVE, say, as_of)
