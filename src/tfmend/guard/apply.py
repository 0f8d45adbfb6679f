"""An apply that cannot lose a replacement: plan with the debts, check, ask, apply, and say what is left."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tfmend.core.verdicts import Verdict
from tfmend.errors import StoppedError, TfmendError
from tfmend.guard.plan import plan_new_work
from tfmend.guard.recall import Request, look_around, to_replace, without_accepted
from tfmend.incident.load import Incident
from tfmend.read.formats import FileKind, kind_of
from tfmend.read.plan.binary import read_binary_plan
from tfmend.read.plan.plan import Coverage, Plan
from tfmend.recover.loop import go_on, recover
from tfmend.recover.planning.choices import Choices
from tfmend.recover.planning.planner import invoking, rewinding
from tfmend.recover.prompter import AsTheEngineAsks, DeclinedError, Person, Prompter, approval
from tfmend.recover.rewind_and_taint import is_worth_writing, write_losses
from tfmend.recover.steps.apply import apply_plan
from tfmend.recover.steps.compare import refuse_if_it_loses
from tfmend.recover.steps.job import Ending, Job, Outcome
from tfmend.recover.steps.plan import UnreadablePlanError
from tfmend.recover.workspace import AsOneApply, Workspace, plan_without_advice
from tfmend.report import messages
from tfmend.report.after_apply import after_applying, elsewhere
from tfmend.report.as_the_engine import Mode
from tfmend.report.messages import GuardBlocker, Unguarded
from tfmend.system.arguments import EngineArguments
from tfmend.system.engine import Engine, Exit
from tfmend.system.files import is_stream, read_bytes
from tfmend.system.root.config import root_module_in
from tfmend.system.root.saved_plan import SavedPlan, saved_plan
from tfmend.system.root.variables import in_flags, set_today
from tfmend.system.signals import uninterrupted


def guarded_apply(
    workspace: Workspace,
    request: Request,
    arguments: EngineArguments,
    person: Person,
    live: Incident | None,
    saved: SavedPlan | None,
) -> int | Unguarded:
    """Plan, check, ask and apply. It saves a plan, since only that shows afterwards what was to happen."""
    if not saved and (blocker := _asks_for_an_ephemeral(workspace.engine, arguments)):
        return blocker
    look_around(workspace, request, at_logs=not (saved or live or workspace.writer.store.runs()))
    had_a_loss, display = _has_a_loss(live, request), _AsTheUsersApply(arguments, request.words)
    choices = Choices(to_accept=tuple(request.to_accept))
    job = Job(choices, display=display, retries=request.retries, notes_any_failure=False)
    try:
        if saved is None:
            planned, live = plan_new_work(
                workspace, job, request, arguments, _rewound(workspace, request, arguments, live)
            )
            if (saved := planned.saved) is None:
                return planned.code
        unfinished = to_replace(live, request, arguments)
        refuse_if_it_loses(workspace, job, live, saved.plan, unfinished, is_saved=bool(arguments.saved_plan))
        if not _has_a_yes(workspace, arguments, person, saved.plan):
            return 1
        applied = apply_plan(workspace, job, live, saved, ())
    except UnreadablePlanError:
        return Unguarded(GuardBlocker.UNREADABLE_NEW_PLAN)
    finally:
        display.transcript.end()
    if applied.live is None:
        return applied.code
    outcome = _afterwards(workspace, request, arguments, person, applied.after(Outcome(applied.live, saved)))
    with uninterrupted():
        _say_what_is_left(workspace, outcome, request, had_a_loss)
    return outcome.code


def _has_a_loss(live: Incident | None, request: Request) -> bool:
    """Whether a plain plan would leave something out, so that the end of that is worth a line."""
    if live is None:
        return False
    findings = without_accepted(live, request)
    return bool(
        findings.unfinished_actions or findings.to_redo or findings.to_replace or findings.having(Verdict.UNKNOWN)
    )


def _rewound(
    workspace: Workspace, request: Request, arguments: EngineArguments, live: Incident | None
) -> Incident | None:
    if not (request.rewind and live and arguments.can_replace):
        return live
    choices = Choices(exclude=tuple(request.to_accept), plan_arguments=tuple(arguments.unscoped))
    outcome = recover(workspace, Job(choices, operations=list(rewinding(live.findings, choices))), live)
    if outcome.ending:
        raise KeyboardInterrupt
    return live if outcome.live.evidence.state is live.evidence.state else outcome.live


def _has_a_yes(workspace: Workspace, arguments: EngineArguments, person: Person, plan: Plan) -> bool:
    if arguments.saved_plan or arguments.is_on("auto-approve") or (plan.is_empty and not plan.removes_note):
        return True
    mode = next((mode for mode in (Mode.DESTROY, Mode.REFRESH) if arguments.is_on(mode.value)), Mode.NORMAL)
    mode = Mode.INVOKE if "invoke" in arguments.values else mode
    return person.approves(approval(workspace.engine.name(), mode, workspace.writer.store.workspace, arguments))


def _afterwards(
    workspace: Workspace, request: Request, arguments: EngineArguments, person: Person, outcome: Outcome
) -> Outcome:
    """Retry a failed apply, or invoke the lost actions after a clean one. Which are lost is known only now."""
    assert outcome.saved
    plan, job = outcome.saved.plan, Job(Choices(), apply_flags=arguments.apply, notes_any_failure=False)
    try:
        if outcome.ending and plan.acting:  # -refresh-only and -invoke have no rest to plan
            choices = Choices(plan_arguments=(*arguments.unscoped, "-input=false"), apply=True, finishes=True)
            retry = replace(job, choices=choices, display=AsOneApply(arguments), retries=request.retries)
            return go_on(workspace, retry, outcome)
        may_ask = not (arguments.saved_plan or arguments.is_on("auto-approve")) and arguments.takes_input
        is_plain = plan.coverage is Coverage.WHOLE and arguments.can_replace and not arguments.is_targeted
        choices = Choices(plan_arguments=tuple(arguments.variables), apply=True)
        lost = list(invoking(outcome.live.findings, choices))
        if outcome.ending or not (lost and is_plain and (request.invoke_lost or may_ask)):
            return outcome
        prompter = Prompter() if request.invoke_lost else AsTheEngineAsks(person, arguments, workspace.say)
        return recover(workspace, replace(job, prompter=prompter, operations=lost), outcome.live)
    except DeclinedError:
        return outcome
    except TfmendError as error:
        workspace.say(messages.stopped(error))
        # To stop at an action does not undo an apply that went well.
        code = 0 if isinstance(error, StoppedError) and not outcome.ending else error.exit_code
        return replace(outcome, live=workspace.read(), code=code)


def _asks_for_an_ephemeral(engine: Engine, arguments: EngineArguments) -> Unguarded | None:
    """The answer would reach only the first of the two runs, and one that is piped in can be read only once."""
    with suppress(TfmendError, OSError):
        module = root_module_in(engine.folder)
        names = {
            name
            for name in module.names("variable")
            if module.is_ephemeral(name) and "default" not in module.body(("variable", name)).arguments
        }
        names -= {name for name, _ in in_flags(arguments.variables, engine.folder)} if names else set()
        if names and arguments.takes_input and not ((today := set_today(engine)) and today.values.keys() >= names):
            return Unguarded(GuardBlocker.TYPED_EPHEMERAL)
    return None


def open_saved_plan(engine: Engine, name: str) -> SavedPlan | Unguarded:
    path = engine.folder / name
    with suppress(TfmendError):
        if not is_stream(str(path)):  # reading it would leave nothing for the engine
            if kind_of(read_bytes(str(path))) is FileKind.BOOKMARK:
                return Unguarded(GuardBlocker.REMOTE_RUN)
            return saved_plan(path, engine)
    return Unguarded(GuardBlocker.UNREADABLE_PLAN, name)


class _AsTheUsersApply(AsOneApply):
    """Prints as the engine would for the user's own words."""

    def __init__(self, arguments: EngineArguments, words: Sequence[str]) -> None:
        super().__init__(arguments, defers_warnings=arguments.is_on("auto-approve"))
        self._words = words

    def plan(self, engine: Engine, flags: Sequence[str], path: Path) -> Exit:
        ended = plan_without_advice(engine, self.transcript, flags, path)
        self.transcript.planned(ended.code == 0, shows_plan=ended.code != 1 or _holds_changes(path))
        return ended

    def apply(self, engine: Engine, flags: Sequence[str], saved: SavedPlan, logs: tuple[Path, Path]) -> Exit:
        arguments, plan = self.arguments, saved.plan
        if arguments.saved_plan:
            return engine.run(["apply", *self._words], logs)
        needs_all = plan.has_ephemeral_variables or plan.engine.checks_variables_at_apply
        needs_early = plan.engine.takes_early_variables_at_apply and engine.early_variables()
        return super().apply(engine, arguments.variables if needs_all or needs_early else (), saved, logs)


def _holds_changes(errored_plan: Path) -> bool:
    with suppress(TfmendError):
        return bool(read_binary_plan(str(errored_plan), read_bytes(str(errored_plan)))[0].changes)
    return errored_plan.exists()


def _say_what_is_left(workspace: Workspace, outcome: Outcome, request: Request, had_a_loss: bool) -> None:
    live = outcome.live
    if outcome.ending is Ending.NOT_CHECKED:
        return
    if outcome.is_all_done and outcome.code == 0:
        workspace.say([*(messages.nothing_lost() if had_a_loss else ()), *elsewhere(live.findings)])
        return
    if is_worth_writing(live.findings, request.rewind, request.taint):
        live = write_losses(workspace, live, Choices(), request.rewind, request.taint)
    workspace.say(after_applying(live.report(), has_failed=outcome.code != 0))
