"""`tfmend apply`: plan with the lost replacements added, check the plan, ask, apply, and say what is left."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tfmend.core.verdicts import Verdict
from tfmend.errors import StoppedError, TfmendError
from tfmend.guard.plan import plan_new_work
from tfmend.guard.recall import Request, to_replace, warn_about_unguarded_runs, without_accepted
from tfmend.incident.load import Incident
from tfmend.read.formats import FileKind, kind_of
from tfmend.read.plan.binary import read_binary_plan
from tfmend.read.plan.plan import Coverage, Plan
from tfmend.recover.loop import recover, repeat_as_needed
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
    """Run the user's apply. Returns the exit code, or the reason why the engine must run it without tfmend.

    `live` is the analysis of what earlier runs left unfinished, if they left anything. `saved` is the plan that the
    user named. Without one, tfmend saves a plan itself, because after a failure only a saved plan shows what was meant
    to happen.
    """
    if not saved and (blocker := _ephemeral_prompt_blocker(workspace.engine, arguments)):
        return blocker
    reads_logs = not (saved or live or workspace.writer.store.runs())
    warn_about_unguarded_runs(workspace, request, arguments, reads_logs)
    had_a_loss, display = _has_a_loss(live, request), _AsTheUsersApply(arguments, request.words)
    choices = Choices(to_accept=tuple(request.to_accept))
    job = Job(choices, display=display, retries=request.retries, notes_any_failure=False)
    try:
        if saved is None:
            planned, live = plan_new_work(
                workspace, job, request, arguments, _rewind_if_asked(workspace, request, arguments, live)
            )
            if (saved := planned.saved) is None:
                return planned.code
        unfinished = to_replace(live, request, arguments)
        refuse_if_it_loses(workspace, job, live, saved.plan, unfinished, is_saved=bool(arguments.saved_plan))
        if not _is_approved(workspace, arguments, person, saved.plan):
            return 1
        applied = apply_plan(workspace, job, live, saved, ())
    except UnreadablePlanError:
        return Unguarded(GuardBlocker.UNREADABLE_NEW_PLAN)
    finally:
        display.transcript.end()
    if applied.live is None:
        return applied.code
    outcome = _retry_or_invoke(workspace, request, arguments, person, applied.after(Outcome(applied.live, saved)))
    with uninterrupted():
        _say_what_is_left(workspace, outcome, request, had_a_loss)
    return outcome.code


def open_saved_plan(engine: Engine, name: str) -> SavedPlan | Unguarded:
    """Read the plan that the user named, or say why an apply of it cannot be guarded."""
    path = engine.folder / name
    with suppress(TfmendError):
        if not is_stream(str(path)):  # reading a pipe would leave nothing in it for the engine
            if kind_of(read_bytes(str(path))) is FileKind.BOOKMARK:
                return Unguarded(GuardBlocker.REMOTE_RUN)
            return saved_plan(path, engine)
    return Unguarded(GuardBlocker.UNREADABLE_PLAN, name)


def _has_a_loss(live: Incident | None, request: Request) -> bool:
    """Whether a plain plan might leave work out. If so, a successful apply reports that nothing is lost any more."""
    if live is None:
        return False
    findings = without_accepted(live, request)
    return bool(
        findings.unfinished_actions or findings.to_redo or findings.to_replace or findings.having(Verdict.UNKNOWN)
    )


def _rewind_if_asked(
    workspace: Workspace, request: Request, arguments: EngineArguments, live: Incident | None
) -> Incident | None:
    """With --rewind, put the old values of failed updates back in the state. Returns the incident as it is then."""
    if not (request.rewind and live and arguments.can_replace):
        return live
    choices = Choices(exclude=tuple(request.to_accept), plan_arguments=tuple(arguments.for_a_later_plan))
    outcome = recover(workspace, Job(choices, operations=list(rewinding(live.findings, choices))), live)
    if outcome.ending:
        raise KeyboardInterrupt
    return live if outcome.live.evidence.state is live.evidence.state else outcome.live


def _is_approved(workspace: Workspace, arguments: EngineArguments, person: Person, plan: Plan) -> bool:
    """Ask the engine's "Do you want to perform these actions?", except where the engine would not ask either."""
    if arguments.saved_plan or arguments.is_on("auto-approve") or (plan.is_empty and not plan.removes_note):
        return True
    mode = next((mode for mode in (Mode.DESTROY, Mode.REFRESH) if arguments.is_on(mode.value)), Mode.NORMAL)
    mode = Mode.INVOKE if "invoke" in arguments.values else mode
    return person.approves(approval(workspace.engine.name(), mode, workspace.writer.store.workspace, arguments))


def _retry_or_invoke(
    workspace: Workspace, request: Request, arguments: EngineArguments, person: Person, outcome: Outcome
) -> Outcome:
    """After a failed apply, retry it if --retry allows. After a clean one, invoke the lost actions if the user agrees.

    Actions come last because only the finished apply shows which of them are still lost.
    """
    assert outcome.saved
    plan, job = outcome.saved.plan, Job(Choices(), apply_flags=arguments.apply, notes_any_failure=False)
    try:
        if outcome.ending and plan.acting:  # a failed -refresh-only or -invoke leaves no changes to plan again
            choices = Choices(plan_arguments=(*arguments.for_a_later_plan, "-input=false"), apply=True, finishes=True)
            retry = replace(job, choices=choices, display=AsOneApply(arguments), retries=request.retries)
            return repeat_as_needed(workspace, retry, outcome)
        may_ask = not (arguments.saved_plan or arguments.is_on("auto-approve")) and arguments.takes_input
        is_plain = plan.coverage is Coverage.WHOLE and arguments.can_replace and not arguments.is_targeted
        choices = Choices(plan_arguments=tuple(arguments.variables), apply=True)
        invocations = list(invoking(outcome.live.findings, choices))
        if outcome.ending or not (invocations and is_plain and (request.invoke_lost or may_ask)):
            return outcome
        prompter = Prompter() if request.invoke_lost else AsTheEngineAsks(person, arguments, workspace.say)
        return recover(workspace, replace(job, prompter=prompter, operations=invocations), outcome.live)
    except DeclinedError:
        return outcome
    except TfmendError as error:
        workspace.say(messages.stopped(error))
        # If the apply succeeded, and tfmend only stopped before an action, the exit code stays 0.
        code = 0 if isinstance(error, StoppedError) and not outcome.ending else error.exit_code
        return replace(outcome, live=workspace.read(), code=code)


def _ephemeral_prompt_blocker(engine: Engine, arguments: EngineArguments) -> Unguarded | None:
    """A blocker if the engine would prompt for the value of an ephemeral variable.

    A saved plan does not hold that value, so the plan and the apply would each prompt for it. The user expects one
    prompt, and an answer that is piped in can be read only once.
    """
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


class _AsTheUsersApply(AsOneApply):
    """Runs the plan and the apply so that their output reads like that of the one `apply` that the user typed."""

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
    """Whether the plan that was saved in spite of a planning error has changes. An unreadable file counts as a yes."""
    with suppress(TfmendError):
        return bool(read_binary_plan(str(errored_plan), read_bytes(str(errored_plan)))[0].changes)
    return errored_plan.exists()


def _say_what_is_left(workspace: Workspace, outcome: Outcome, request: Request, had_a_loss: bool) -> None:
    """Report the result. With --taint or --rewind, first write what was lost into the state."""
    live = outcome.live
    if outcome.ending is Ending.NOT_CHECKED:
        return
    if outcome.is_all_done and outcome.code == 0:
        workspace.say([*(messages.nothing_lost() if had_a_loss else ()), *elsewhere(live.findings)])
        return
    if is_worth_writing(live.findings, request.rewind, request.taint):
        live = write_losses(workspace, live, Choices(), request.rewind, request.taint)
    workspace.say(after_applying(live.report(), has_failed=outcome.code != 0))
