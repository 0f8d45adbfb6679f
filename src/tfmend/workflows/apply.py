"""An apply that cannot lose a replacement: plan with the debts, check, ask, apply, and say what is left."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Protocol

from msgspec import structs

from tfmend.engine import Exit
from tfmend.engine.output import write
from tfmend.engine.signals import uninterrupted
from tfmend.errors import StoppedError, TfmendError
from tfmend.evidence.engines import TERRAFORM
from tfmend.evidence.formats import FileKind, kind_of
from tfmend.evidence.invocations import Callee
from tfmend.evidence.plan.binary import read_binary_plan
from tfmend.evidence.plan.model import Coverage
from tfmend.recovery.actions import invoking
from tfmend.recovery.choices import Choices
from tfmend.report import actions, messages
from tfmend.report.approval import Approval, Mode
from tfmend.report.lines import Line
from tfmend.report.messages import Obstacle, Unguarded
from tfmend.report.text import before_a_plan
from tfmend.report.transcript import Transcript
from tfmend.sources.files import is_stream, read_bytes
from tfmend.sources.saved_plan import SavedPlan, saved_plan
from tfmend.verdicts.findings import Findings
from tfmend.verdicts.rules import Verdict
from tfmend.workflows.apply_arguments import EngineArguments
from tfmend.workflows.bookkeeping import forgive
from tfmend.workflows.debts import Request, look_around, owed, plan_with_debts, refuse_if_lossy
from tfmend.workflows.executor import Applied, Executor, Runner
from tfmend.workflows.invoke import invoke_all
from tfmend.workflows.plan import plan_without_advice
from tfmend.workflows.taint import taint_debts


class Person(Protocol):
    def approves(self, approval: Approval) -> bool: ...
    def wants_invoked(self, callees: Sequence[Callee]) -> bool: ...


def apply_saved_plan(
    executor: Executor, request: Request, arguments: EngineArguments, earlier: Findings | None
) -> int | Unguarded:
    """In one run of the engine, with the user's own words."""
    name, engine = arguments.saved_plan or "", executor.engine
    path = engine.folder / name
    try:
        if is_stream(str(path)):  # reading it would leave nothing for the engine
            return Unguarded(Obstacle.UNREADABLE_PLAN, name)
        if kind_of(read_bytes(str(path))) is FileKind.BOOKMARK:
            return Unguarded(Obstacle.REMOTE_RUN)
        saved = saved_plan(path, engine)
    except TfmendError:
        return Unguarded(Obstacle.UNREADABLE_PLAN, name)
    look_around(executor, request, at_logs=False)
    refuse_if_lossy(executor, saved.plan, owed(request, earlier), name)
    applied = _apply(executor, request, saved, partial(engine.run, ["apply", *request.words]))
    if saved.plan.coverage is Coverage.WHOLE:
        applied = _invoke_lost(executor, request, arguments, applied, None)
    return _conclude(executor, request, applied, quiet=earlier is None)


def plan_and_apply(
    executor: Executor, request: Request, arguments: EngineArguments, earlier: Findings | None, person: Person
) -> int | Unguarded:
    """In two runs, since only a saved plan shows afterwards what was to happen."""
    look_around(executor, request, at_logs=earlier is None)
    debts = owed(request, earlier) if arguments.can_replace else {}
    transcript = Transcript(write, defers_warnings=arguments.is_on("auto-approve"))

    def plan(flags: Sequence[str], out: Path) -> Exit:
        ended = plan_without_advice(executor.engine, executor.writer.scratch, transcript, flags, out)
        transcript.planned(ended.code == 0, shows_plan=ended.code != 1 or _holds_changes(out))
        return ended

    out = executor.writer.scratch / "plan"
    try:
        ended, saved = plan_with_debts(executor, debts, arguments, out, plan)
    except TfmendError:
        if not out.exists():
            raise
        return Unguarded(Obstacle.UNREADABLE_NEW_PLAN)
    try:
        if saved is None:
            return ended.code or 1
        if transcript.has_prompted and saved.plan.has_ephemeral_variables:
            return Unguarded(Obstacle.TYPED_EPHEMERAL)
        refuse_if_lossy(executor, saved.plan, debts)
        needs_a_yes = not (saved.plan.is_empty or arguments.is_on("auto-approve"))
        if needs_a_yes and not person.approves(_approval(executor, arguments)):
            return 1
        applied = _apply(executor, request, saved, partial(_second_run, executor, arguments, saved, transcript))
    finally:
        transcript.end()
    if arguments.can_replace and not arguments.is_targeted:
        may_ask = not arguments.is_on("auto-approve") and (arguments.is_on("input") or "input" not in arguments.values)
        applied = _invoke_lost(executor, request, arguments, applied, person if may_ask else None)
    return _conclude(executor, request, applied, quiet=earlier is None)


def _holds_changes(errored_plan: Path) -> bool:
    with suppress(TfmendError):
        return bool(read_binary_plan(str(errored_plan), read_bytes(str(errored_plan)))[0].changes)
    return errored_plan.exists()


def _approval(executor: Executor, arguments: EngineArguments) -> Approval:
    mode = next((each for each in (Mode.DESTROY, Mode.REFRESH) if arguments.is_on(each.value)), Mode.NORMAL)
    mode = Mode.INVOKE if "invoke" in arguments.values else mode
    colour = "-no-color" not in arguments.view
    return Approval(executor.engine.name() or TERRAFORM, mode, executor.writer.store.workspace, colour)


def _second_run(
    executor: Executor, arguments: EngineArguments, saved: SavedPlan, transcript: Transcript, logs: tuple[Path, Path]
) -> Exit:
    engine, plan = executor.engine.without("TF_CLI_ARGS", "TF_CLI_ARGS_apply"), saved.plan
    needs_all = plan.has_ephemeral_variables or plan.engine.checks_variables_at_apply
    needs_early = plan.engine.takes_early_variables_at_apply and engine.early_variables()
    variables = arguments.variables if needs_all or needs_early else []
    ended = engine.run(["apply", *arguments.apply, *variables, str(saved.path)], logs, transcript.applying)
    transcript.end()
    return ended


def _apply(executor: Executor, request: Request, saved: SavedPlan, run: Runner) -> Applied:
    if request.forgive:
        forgive(executor.writer, request.forgive, executor.live)
        executor.say(messages.forgiven(request.forgive))
    return executor.apply_by(saved, run)


def _invoke_lost(
    executor: Executor, request: Request, arguments: EngineArguments, applied: Applied, person: Person | None
) -> Applied:
    """The yes to a plan is no yes to an action that the plan does not show."""
    if applied.code or applied.interrupted or applied.incident is None:
        return applied
    lost = applied.incident.findings.to_invoke
    has_a_yes = bool(lost and not request.invoke_lost and person and person.wants_invoked(lost))
    if not lost or not (request.invoke_lost or has_a_yes):
        return applied
    flags = (*arguments.apply, *arguments.variables, "-auto-approve")
    operations = [structs.replace(each, arguments=flags) for each in invoking(applied.incident.findings, Choices())]
    try:
        return invoke_all(executor, operations, Choices(allow=tuple(each.action for each in lost if has_a_yes)))
    except StoppedError as error:  # the apply itself went well
        executor.say(messages.not_invoked(error))
        return applied._replace(incident=executor.live)


def _conclude(executor: Executor, request: Request, applied: Applied, quiet: bool) -> int:
    with uninterrupted():
        _say_what_is_left(executor, applied, request.taint, quiet)
    return applied.code


def _say_what_is_left(executor: Executor, applied: Applied, taint: bool, quiet: bool) -> None:
    if applied.is_settled and applied.code == 0:
        executor.say(() if quiet else messages.nothing_owed())
        return
    incident = applied.incident
    if incident is None:
        return
    if taint and incident.findings.to_replace:
        try:
            incident = taint_debts(executor)
        except TfmendError as error:
            executor.say(messages.could_not_taint(error))
    executor.say([Line(), *before_a_plan(incident.report()), Line()])
    owed = incident.findings.having(Verdict.LOST, Verdict.AT_RISK)
    executor.say(messages.what_next([each.address for each in owed if each.is_inferred], len(owed)))
    executor.say(actions.still_lost(incident.findings.actions))
