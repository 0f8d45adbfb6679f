"""The one place that runs a recovery's operations. Each asks the policy and the live state first."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import structs

from tfmend.address import Address
from tfmend.engine import Engine, Exit
from tfmend.engine.signals import uninterrupted
from tfmend.errors import StoppedError, TfmendError
from tfmend.evidence.log.model import Ending, Run
from tfmend.evidence.plan.model import Plan
from tfmend.recovery.choices import Choices
from tfmend.recovery.operations import BACKUP, MakePlan, PushState, Taint
from tfmend.recovery.planner import leftover_operations
from tfmend.recovery.policy import Activity, blocking
from tfmend.recovery.replanning import mended_plan
from tfmend.recovery.side_effects import protected, with_destroy_provisioners
from tfmend.recovery.unpaid import StillOwed, standings
from tfmend.recovery.variables import as_json_file, filling_in, plan_to_follow
from tfmend.recovery.verification import Owed, still_owed, stranded
from tfmend.report import messages
from tfmend.report.lines import Line
from tfmend.sources.files import write_private
from tfmend.sources.folder import Folder
from tfmend.sources.runs import Scope
from tfmend.sources.saved_plan import SavedPlan, saved_plan
from tfmend.sources.selection import Selection
from tfmend.sources.states import live_state
from tfmend.sources.store import KeptRun
from tfmend.sources.store_writer import StoreWriter, writing
from tfmend.sources.variables import names_set_today
from tfmend.timeline.records import ReceiptKind
from tfmend.verdicts.rules import Verdict
from tfmend.workflows.bookkeeping import close_if_settled, record_actions, record_replacements, settle, was_refused
from tfmend.workflows.incident import Incident, load

Say = Callable[[Iterable[Line]], None]
Planner = Callable[[Sequence[str], Path], Exit]
Runner = Callable[[tuple[Path, Path]], Exit]
"""Applies, with the output in those logs."""

MAX_PLANS = 5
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
        self.fresh_plan: Plan | None = None
        """Made to settle what was at risk, before a taint."""

    @property
    def live(self) -> Incident:
        self._live = self._live or load(self._selection, self._scope)
        return self._live

    @property
    def _state_flag(self) -> list[str]:
        return [f"-state={Path(self._selection.state).absolute()}"] if self._selection.state else []

    def unpaid(self, addresses: Iterable[Address], choices: Choices) -> dict[Address, StillOwed]:
        """By the address that each has now. Stops if one may have been replaced."""
        found = standings(addresses, self.live.findings, self.live.evidence, choices.include, self._as_of)
        if doubtful := [address for address, standing in found.items() if standing is StillOwed.IN_DOUBT]:
            raise StoppedError(*messages.maybe_paid(doubtful))
        return {address: standing for address, standing in found.items() if standing is not StillOwed.PAID}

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
        due = [
            each for each, standing in self.unpaid(operation.addresses, choices).items() if standing is StillOwed.DUE
        ]
        if not due:
            return []
        self.stop_if_blocked(Activity.TAINT, choices)
        if not (due := self._sure_to_be_owed(due, choices)):
            return []
        live, tainted = self.live, list[Address]()
        skipped = protected(due, live.evidence.config_now or live.evidence.config)
        self.say(messages.before_taint(skipped, with_destroy_provisioners(due, live.evidence.config)))
        with self.writing_state():
            try:
                for address in (each for each in due if each not in skipped):
                    self.engine.capture(*live.place.engine("taint", *self._state_flag, str(address))[1:])
                    tainted.append(address)
            finally:
                settle(self.writer, tainted, ReceiptKind.TAINTED, live)
                self.say(messages.tainted(tainted))
        return tainted

    def _sure_to_be_owed(self, addresses: list[Address], choices: Choices) -> list[Address]:
        """A taint outlasts a rollback, so a plan first shows whether the trigger of one at risk ever changed."""
        live = self.live
        at_risk = {each.address for each in live.findings.having(Verdict.AT_RISK)}.difference(choices.include)
        if at_risk.isdisjoint(addresses):
            return addresses
        self.fresh_plan = self.fresh_plan or self.plan_unseen(self.with_variables(choices.plan_arguments))
        findings = live.with_next_plan(self.fresh_plan).findings if self.fresh_plan else live.findings
        unsure = at_risk - {each.address for each in findings.owed if not each.may_lapse}
        self.say(messages.left_untainted([each for each in addresses if each in unsure], bool(self.fresh_plan)))
        return [each for each in addresses if each not in unsure]

    def plan_recovery(self, operation: MakePlan, choices: Choices, path: Path) -> tuple[Exit, SavedPlan | None]:
        """With only the replacements that are still owed."""
        self.stop_if_blocked(Activity.RECOVER, choices)
        verdicts = {each.address: each.verdict for each in self.live.findings.owed}
        unpaid = self.unpaid(operation.replace, choices)
        coming = self.live.findings.having(Verdict.PENDING)
        pending = {each.address: each.verdict for each in coming if each.address not in choices.exclude}
        owed = {each: None if each in choices.include else verdicts.get(each) for each in unpaid}
        path.unlink(missing_ok=True)  # an older plan must not pass for this one
        operation = structs.replace(
            operation, replace=tuple(unpaid), arguments=self.with_variables(operation.arguments)
        )
        return self.plan_paying(operation, {**pending, **owed}, path, widens=True)

    def plan_paying(
        self, operation: MakePlan, owed: Owed, path: Path, planner: Planner | None = None, widens: bool = False
    ) -> tuple[Exit, SavedPlan | None]:
        """Plans again if its plan shows that a debt has lapsed, has moved, or does not come back by itself.

        With `widens`, a targeted plan also gains each dependent that it would strand.
        """
        for remaining in reversed(range(MAX_PLANS)):
            ended, saved = self.plan(operation, path, planner)
            if saved is None or not remaining or not (owed or widens):
                break
            due = still_owed(owed, saved.plan, self.live.evidence, self.live.findings) if any(owed.values()) else owed
            left_out = stranded(saved.plan, self.live.evidence) if widens and operation.is_targeted else ()
            if (mended := mended_plan(operation, saved.plan, due, left_out)) is None:
                break
            self.say(messages.planning_again(operation, mended))
            operation = structs.replace(mended, serially=bool(mended.replace) and saved.plan.engine.has_replace_race)
        return ended, saved

    def plan(self, operation: MakePlan, path: Path, planner: Planner | None = None) -> tuple[Exit, SavedPlan | None]:
        """There is no plan if planning failed or was interrupted."""
        ended = (planner or self.engine.plan)(operation.flags, path)
        is_made = not ended.interrupted and ended.code in (0, 2) and path.exists()
        return ended, saved_plan(path, self.engine) if is_made else None

    def plan_unseen(self, flags: Sequence[str]) -> Plan | None:
        """A plan for tfmend's own eyes. None if it failed."""
        engine = self.engine.unseen().without("TF_CLI_ARGS", "TF_CLI_ARGS_plan")
        scratch = KeptRun(self.writer.scratch)
        scratch.plan.unlink(missing_ok=True)
        argv = ["plan", "-input=false", *self._state_flag, *flags, f"-out={scratch.plan}"]
        ended = engine.run(argv, scratch.logs, lambda *_: None)
        if ended.interrupted:
            raise KeyboardInterrupt
        with suppress(TfmendError):
            return None if ended.code else replace(saved_plan(scratch.plan, engine).plan, source="a fresh plan")
        return None

    def with_variables(
        self, arguments: Sequence[str], of: Plan | None = None, command: str = "plan"
    ) -> tuple[str, ...]:
        """Today's values win. The failed plan's, or those of the one named, fill in where nothing sets one."""
        given = (*(each for each in self.engine.given_variables(command) if each not in arguments), *arguments)
        failed, live = of or plan_to_follow(self.live.evidence), self.live.evidence
        if failed is None or not failed.variables or (set_today := names_set_today(self.engine, given)) is None:
            return given
        config = None if self.engine.is_terragrunt else live.config_now  # a unit's own files are only a part
        return (*self._variable_file(filling_in(failed, config or live.config, set_today)), *given)

    def apply_recovery(self, saved: SavedPlan, arguments: Sequence[str], choices: Choices) -> Applied:
        self.stop_if_blocked(Activity.RECOVER, choices)
        if saved.plan.engine.checks_variables_at_apply:
            config = saved.plan.config or self.live.evidence.config_now
            arguments = (*self._variable_file(filling_in(saved.plan, config)), *arguments)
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
        write_private(path, as_json_file(values))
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
