"""Making a plan that pays the debts, and checking it."""

import sys
from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from tfmend.address import Address
from tfmend.causes.classify import classify, errors_of
from tfmend.engine.commands import Exit
from tfmend.errors import NOTHING_OWED, StoppedError, TfmendError
from tfmend.recovery.actions import invoking
from tfmend.recovery.choices import Shell, flag_name
from tfmend.recovery.operations import ApplyRemotely, CheckDebts, MakePlan, PlanNewWork, Verify
from tfmend.recovery.planner import fits_one_command
from tfmend.recovery.policy import Activity
from tfmend.recovery.replanning import mended_plan
from tfmend.recovery.scope import left_out_beside
from tfmend.recovery.verification import dropped, held_by, omitted, still_owed, stranded, verify
from tfmend.report import messages
from tfmend.report.verification import objection_lines
from tfmend.sources.saved_plan import saved_plan
from tfmend.sources.store import KeptRun
from tfmend.text import plural
from tfmend.verdicts.findings import Owed
from tfmend.verdicts.rules import Verdict
from tfmend.workflows.execution import Execution

MAX_PLANS = 5


def plan_recovery(execution: Execution, operation: MakePlan) -> int:
    """Plan the recovery, with only the replacements that are still owed."""
    if not is_anything_owed(execution, operation.replace):
        return NOTHING_OWED
    execution.stop_if_blocked(Activity.RECOVER)
    choices, unpaid = execution.choices, execution.unpaid(operation.replace)
    verdicts = {each.address: each.verdict for each in execution.live.findings.owed}
    pending = (each for each, verdict in verdicts.items() if verdict is Verdict.PENDING and each not in choices.exclude)
    owed = {each: None if each in choices.include else verdicts.get(each) for each in (*pending, *unpaid)}
    if execution.plan_path:
        execution.plan_path.unlink(missing_ok=True)  # an older plan must not pass for this one
    flags = execution.with_variables(operation.arguments)
    return _plan(execution, MakePlan(tuple(unpaid), flags, operation.serially), owed, widens=operation.is_targeted)


def leave_to_the_service(execution: Execution, _: ApplyRemotely) -> int:
    step = "`tfmend analyze` has the command that starts one. If it executes locally, set TF_FORCE_LOCAL_BACKEND=1."
    raise StoppedError("this workspace", "its runs may be remote, where tfmend cannot check a plan", step)


def is_anything_owed(execution: Execution, addresses: Sequence[Address] = ()) -> bool:
    """Whether any of those is owed. With none named, whatever the evidence and the user say is owed counts."""
    findings, choices = execution.live.findings, execution.choices
    owed = (each.address for each in findings.to_hold)
    every = (each for each in (*owed, *choices.include) if each not in choices.exclude)
    is_owed = choices.finishes or findings.owed_updates or execution.unpaid(addresses or every)
    return bool(is_owed) or any(invoking(findings, choices))


def plan_new_work(execution: Execution, operation: PlanNewWork) -> int:
    """Plan the user's work with the debts. One whose trigger has not changed yet starts with no flag."""
    owed = operation.owed
    unfired = set[Address]()
    if any(owed.values()):
        findings = execution.live.forgiving(execution.choices.forgive).findings
        unfired = {each.address for each in findings.owed if each.may_lapse}
        unfired |= findings.waiting_for_updates(Verdict.LOST, Verdict.AT_RISK)
    flagged = tuple(
        each for each, verdict in owed.items() if not verdict or (verdict.needs_replace and each not in unfired)
    )
    replaces = flagged or "replace" in map(flag_name, operation.arguments)
    plan = MakePlan(flagged, operation.arguments, bool(replaces) and execution.engine.version().has_replace_race)
    if flagged and not fits_one_command(plan, Shell.POWERSHELL if sys.platform == "win32" else Shell.SH):
        step = "Run `tfmend ci --taint`, which writes them into the state, then apply again."
        raise TfmendError(plural(len(flagged), "owed replacement"), "they do not fit on one command line", step)
    execution.say(messages.adding(flagged))
    if (code := _plan(execution, plan, owed, widens=False)) and not execution.interrupted:
        execution.say(messages.if_the_flags_broke_it([each for each in flagged if owed[each]]))
    return code


def _plan(execution: Execution, operation: MakePlan, owed: Owed, widens: bool) -> int:
    """Plans again if the plan shows that a debt has lapsed, has moved, or does not come back by itself.

    With `widens`, it also gains each dependent that its targeting would strand.
    """
    path = execution.plan_path or execution.writer.scratch / "plan"
    operation = structs.replace(operation, replace=_as_moved(execution, operation.replace))
    for remaining in reversed(range(MAX_PLANS)):
        ended = _plan_with_retries(execution, operation.flags, path)
        execution.saved, execution.interrupted = None, ended.interrupted
        if ended.interrupted or ended.code not in (0, 2) or not path.exists():
            return 1 if ended.code in (0, 2) else ended.code
        execution.saved = saved_plan(path, execution.engine)
        plan = execution.saved.plan
        if left_out := stranded(plan, execution.live.evidence) if widens else []:
            left_out += left_out_beside(left_out, plan.changes, execution.live.findings, execution.live.evidence)
        mended = mended_plan(operation, plan, _still_owed(execution, owed), left_out) if remaining else None
        if mended is None:
            break
        execution.say(messages.planning_again(operation, mended))
        operation = structs.replace(mended, serially=bool(mended.replace) and plan.engine.has_replace_race)
    return 0


def _as_moved(execution: Execution, addresses: tuple[Address, ...]) -> tuple[Address, ...]:
    """By today's `moved` blocks. The engine ignores an old address, and over a tripped wire that plan would fail."""
    moves = execution.known.evidence.pending_moves if execution.known and addresses else {}
    return tuple(moves.get(each, each) for each in addresses)


def _plan_with_retries(execution: Execution, flags: Sequence[str], path: Path) -> Exit:
    """A refresh can be throttled too. The attendants of commands that retry keep the plan's output."""
    while True:
        ended = execution.attendant.plan(execution.engine, flags, path)
        has_failed = ended.code == 1 and not ended.interrupted and execution.retries.most
        run = KeptRun(execution.writer.scratch).run() if has_failed else None
        if not (run and execution.retries.wait_after(list(map(classify, errors_of(run))), execution.say)):
            return ended


def _still_owed(execution: Execution, owed: Owed) -> Owed:
    if execution.saved is None or not any(owed.values()):
        return owed
    live = execution.live.forgiving(execution.choices.forgive)
    return still_owed(owed, execution.saved.plan, live.evidence, live.findings)


def check_debts(execution: Execution, operation: CheckDebts) -> int:
    assert execution.saved
    plan, name = execution.saved.plan, operation.saved_as or "the new plan"
    if found := [*omitted(plan, held_by(plan, _still_owed(execution, operation.owed))), *dropped(plan)]:
        execution.say(objection_lines(name, found))
        raise TfmendError(*messages.would_lose(name, is_saved=bool(operation.saved_as)))
    return 0


def verify_plan(execution: Execution, operation: Verify) -> int:
    """Verify the plan for whoever attends. A script calls `tfmend verify` instead."""
    assert execution.saved
    live, is_strict = execution.live, "--strict" in operation.flags
    result = verify(
        execution.saved.plan, live.evidence, live.findings, execution.choices, is_strict, new_variables=True
    )
    if not execution.attendant.accepts(result):
        raise TfmendError(
            "the recovery plan", "it failed verification, so nothing was applied", "See the problems above."
        )
    return 0
