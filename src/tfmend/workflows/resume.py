"""Finishing the failed plan and paying its debts, whether or not anything was lost."""

import os
from dataclasses import replace
from pathlib import Path

from tfmend.engine.signals import uninterrupted
from tfmend.errors import MUST_ACT, NOTHING_OWED, StoppedError, TfmendError, UsageError
from tfmend.evidence.formats import FileKind, kind_of
from tfmend.recovery.account import account_of
from tfmend.recovery.choices import Choices
from tfmend.recovery.operations import Apply, CheckDebts
from tfmend.recovery.planner import has_work_left
from tfmend.report import messages
from tfmend.report.guarded import after_applying, elsewhere
from tfmend.sources.folder import head_of
from tfmend.sources.saved_plan import SavedPlan, saved_plan
from tfmend.sources.selection import Selection
from tfmend.timeline.ordering import is_same_plan
from tfmend.timeline.unapplied import shows_work_of, was_applied
from tfmend.workflows.apply_arguments import EngineArguments, Subcommand, read_arguments
from tfmend.workflows.bookkeeping import close_if_settled, follow
from tfmend.workflows.debts import proven_debts
from tfmend.workflows.execution import DeclinedError, Execution, Say, executing
from tfmend.workflows.executor import execute
from tfmend.workflows.finish import Finisher, Person, finish, with_retries
from tfmend.workflows.incident import Incident, load_live
from tfmend.workflows.retries import Retries
from tfmend.workflows.unattended import write_debts


def resume(selection: Selection, choices: Choices, retries: Retries, person: Person | None, say: Say) -> int:
    """0 when nothing is left, 3 when a person must act, and 1 when a plan or an apply fails."""
    if piped := selection.piped:
        problem = "it is no file, and resume must read it again after the apply"
        raise TfmendError(piped, problem, "Check the path, or save it to a file first.")
    arguments, choices = _with_the_environment(choices, may_ask=person is not None)
    live = load_live(selection, choices)
    with executing(live, say, choices) as execution:
        execution.retries, execution.known = retries, None if follow(execution.writer, live) else live
        try:
            code = _first_try(execution, arguments, person)
        except DeclinedError:
            return MUST_ACT
        code = code and with_retries(execution, code, choices, arguments)
        if code and person is None and execution.known and not execution.interrupted:
            # A re-run may have only the plan, and with no log nothing would show that an update had failed.
            write_debts(execution, rewind=True, taint=False)
        with uninterrupted():
            return _say_what_is_left(execution, code)


def _with_the_environment(choices: Choices, may_ask: bool) -> tuple[EngineArguments, Choices]:
    """The apply's arguments, and the choices with those of the plan, each as the engine would gather them."""
    inherited = read_arguments(Subcommand.PLAN, (), os.environ)
    arguments = read_arguments(Subcommand.APPLY, ("-auto-approve", *choices.plan_arguments), os.environ)
    if strange := inherited.strange or arguments.strange or (arguments.saved_plan and "a saved plan after --"):
        raise UsageError(f"resume cannot follow {strange}.")
    quiet = () if may_ask else ("-input=false",)
    return arguments, replace(choices, plan_arguments=(*inherited.unscoped, *quiet, *choices.plan_arguments))


def _first_try(execution: Execution, arguments: EngineArguments, person: Person | None) -> int | None:
    """None if there was nothing to do."""
    live, choices = execution.live, execution.choices
    if saved := _if_fresh(live):
        return _apply_as_saved(execution, saved, arguments, person)
    evidence = live.evidence
    if not (choices.include or _has_work_left(execution)):
        execution.is_settled = (
            close_if_settled(execution.writer, live) if live.store.runs() else live.report().retry_is_safe
        )
        return None
    last = evidence.attempts[-1] if evidence.attempts and not live.selection.plan else None
    if (
        last
        and evidence.state
        and not any(was_applied(each, evidence.state) for each in evidence.attempts)
        and not live.store.runs()
    ):
        raise StoppedError(*messages.never_applied(last.plan.source))
    return finish(execution, choices, arguments, person)


def _has_work_left(execution: Execution) -> bool:
    """With no log, a plan must tell, since a provider may save the values of an update that failed."""
    live = execution.live
    account = account_of(live.evidence, live.findings.cascade.graph)
    if has_work_left(live.findings, account):
        return True
    if not (account and account.rests_on_saved_updates):
        return False
    flags = (*account.attempt.plan.targets, *execution.choices.plan_arguments)
    if (plan := execution.plan_unseen(execution.with_variables(flags))) is None:
        step = "Run the engine's plan to see why, or pass the log of its apply with --log."
        raise TfmendError(account.attempt.plan.source, "no new plan could be made, to see that it is finished", step)
    live = live.with_next_plan(plan)
    account = account_of(live.evidence, live.findings.cascade.graph)
    if account and account.is_unfinished:
        execution.known = live
    return execution.known is live


def _if_fresh(live: Incident) -> SavedPlan | None:
    """The named plan, if the engine would still take it and no run has tried."""
    name, state, unsettled = live.selection.plan, live.evidence.state, live.evidence.unsettled
    if not (name and state and unsettled) or unsettled[-1].run or kind_of(head_of(Path(name))) is FileKind.JSON_PLAN:
        return None
    saved = saved_plan(name, live.engine)
    # An encrypted plan hides its serial. If it is stale all the same, the engine says so.
    is_fresh = (
        not shows_work_of(saved.plan, state) if saved.plan.serial is None else saved.plan.serial == (state.serial or 0)
    )
    return saved if is_fresh and is_same_plan(saved.plan, unsettled[-1].plan) else None


def _apply_as_saved(
    execution: Execution, saved: SavedPlan, arguments: EngineArguments, person: Person | None
) -> int | None:
    choices, plan = execution.choices, saved.plan
    owed = proven_debts(execution.live.findings)
    execution.saved, execution.attendant = saved, Finisher(execution, arguments, person)
    execution.choices = replace(choices, finishes=True)
    try:
        execute(execution, [CheckDebts(owed, plan.source)])
    except TfmendError as error:
        raise StoppedError(error.source, error.problem, error.next_step) from None
    if person:
        engine = execution.engine.without_cli_args()
        colour = [each for each in arguments.view if each == "-no-color"]
        engine.run(["show", *engine.early_variables(), *colour, str(saved.path.absolute())])
    needs_variables = plan.has_ephemeral_variables or plan.engine.checks_variables_at_apply
    code = execute(execution, [Apply(choices.variable_arguments if needs_variables else ())])
    if code == NOTHING_OWED:
        return 0
    # A targeted plan can lose a replacement without failing.
    goes_on = execution.found_it_stale if code else execution.known and has_work_left(execution.known.findings, None)
    return finish(execution, choices, arguments, person) if goes_on and not execution.interrupted else code


def _say_what_is_left(execution: Execution, code: int | None) -> int:
    live = execution.known
    if live and execution.is_settled and not code:
        execution.say([*messages.nothing_left(), *elsewhere(live.findings)])
        return 0
    if live and (execution.saved or not code):  # else the plan failed, and its error is on the screen
        execution.say(after_applying(live.report(), has_failed=bool(code)))
    return 1 if code or live is None else MUST_ACT
