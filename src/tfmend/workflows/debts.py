"""What `plan` and `apply` share: recalling the debts, and making or checking a plan that pays them."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tfmend.address import Address
from tfmend.engine import Exit
from tfmend.errors import TfmendError
from tfmend.evidence.formats import ERRORED_STATE
from tfmend.evidence.plan.model import Plan
from tfmend.recovery.choices import Shell
from tfmend.recovery.operations import MakePlan
from tfmend.recovery.planner import fits_one_command
from tfmend.recovery.policy import Activity, blocking
from tfmend.recovery.verification import Owed, dropped, held_by, omitted, still_owed
from tfmend.report import actions, messages
from tfmend.report.verification import objection_lines
from tfmend.sources.folder import Folder
from tfmend.sources.runs import Scope
from tfmend.sources.saved_plan import SavedPlan
from tfmend.sources.selection import Selection
from tfmend.sources.states import live_state, with_errored_state
from tfmend.text import plural
from tfmend.verdicts.findings import Findings
from tfmend.verdicts.rules import Verdict
from tfmend.workflows.apply_arguments import EngineArguments, Subcommand
from tfmend.workflows.executor import Executor, Planner
from tfmend.workflows.incident import NoEvidenceError, load


@dataclass(frozen=True)
class Request:
    command: Subcommand
    words: Sequence[str]
    """The engine's arguments, after the command."""
    chdir: str | None = None
    program: str | None = None
    include: Sequence[Address] = ()
    forgive: Sequence[Address] = ()
    taint: bool = False
    invoke_lost: bool = False


def recall(executor: Executor, request: Request) -> Findings | None:
    """What the kept runs left, if there are any, apart from what this command forgives."""
    store, findings = executor.writer.store, None
    try:
        if store.runs() or (request.forgive and store.ledgers()):
            findings = executor.live.findings
    except NoEvidenceError:
        pass  # they are another backend's
    except TfmendError as error:
        step = f"{error.next_step} Or delete {store.root}, which forgets every debt in it."
        raise TfmendError(error.source, error.problem, step) from None
    if action := next((each for each in request.include if each.is_action), None):
        raise TfmendError(str(action), "--include names an action", "Run it with `tfmend apply -invoke=ADDRESS`.")
    known = {each.address for each in findings.replacements} if findings else set()
    known |= {each.callee.action for each in findings.actions} if findings else set()
    if strange := [each for each in request.forgive if each not in known]:
        problem = "no kept run lost it" if strange[0].is_action else "no kept run owes it a replacement"
        raise TfmendError(
            str(strange[0]),
            problem,
            "See `tfmend analyze`.",
        )
    if findings:
        if blocking(findings.leftovers, Activity.NEW_WORK):
            raise _would_fork(store.root)
        decided = {*request.include, *request.forgive}
        unknown = [each.address for each in findings.having(Verdict.UNKNOWN) if each.address not in decided]
        findings = executor.live.forgiving([each for each in request.forgive if not each.is_action]).findings
        executor.say([*messages.left_alone(unknown), *messages.left_over(findings.leftovers)])
        if request.command is Subcommand.PLAN:
            executor.say(actions.still_lost([each for each in findings.actions if each.callee.action not in decided]))
    return findings


def look_around(executor: Executor, request: Request, at_logs: bool) -> None:
    """At what runs without tfmend left in the folder. Their files may be old, so no replacement is added for them."""
    folder, engine = Folder(executor.engine.folder), executor.engine
    if (folder.path / ERRORED_STATE).is_file():
        state = live_state(folder, folder.selected_workspace(), engine)
        if with_errored_state(state, [folder.path], write_failed=False).stale_backend:
            raise _would_fork(folder.path / ERRORED_STATE)
    with suppress(TfmendError):
        if not at_logs or not folder.logs():
            return
        selection = Selection(folder.path, engine=engine.program, variables=engine.variables, by_chdir=engine.by_chdir)
        incident = load(selection, Scope.LIVE)
        lost = [each for each in incident.findings.to_replace if each not in request.include]
        executor.say(messages.lost_elsewhere(lost, incident.sources["log"]))
        executor.say(messages.actions_lost_elsewhere(incident.findings.to_invoke, incident.sources["log"]))
        executor.say(messages.left_over(incident.findings.leftovers))


def _would_fork(source: Path) -> TfmendError:
    problem = "the last run did not save its state, and applying now would fork it"
    return TfmendError(str(source), problem, "Run `tfmend analyze` for the steps that save it.")


def owed(request: Request, earlier: Findings | None) -> Owed:
    found = earlier.having(Verdict.LOST, Verdict.AT_RISK, Verdict.PENDING) if earlier else []
    return {each.address: each.verdict for each in found if not each.is_inferred} | dict.fromkeys(request.include)


def needing_flags(debts: Owed) -> list[Address]:
    return [address for address, verdict in debts.items() if verdict is not Verdict.PENDING]


def plan_with_debts(
    executor: Executor, debts: Owed, arguments: EngineArguments, path: Path, planner: Planner
) -> tuple[Exit, SavedPlan | None]:
    """One whose trigger has not changed yet comes back by itself or is not wanted, so it starts with no flag."""
    unfired = {each.address for each in executor.live.findings.owed if each.may_lapse} if any(debts.values()) else ()
    flagged = tuple(each for each in needing_flags(debts) if debts[each] is None or each not in unfired)
    races = bool(flagged or "replace" in arguments.values) and executor.engine.version().has_replace_race
    operation = MakePlan(flagged, tuple(arguments.plan), races)
    if flagged and not fits_one_command(operation, Shell.POWERSHELL if sys.platform == "win32" else Shell.SH):
        step = "Run `tfmend ci --taint`, which writes them into the state, then apply again."
        raise TfmendError(plural(len(flagged), "owed replacement"), "they do not fit on one command line", step)
    executor.say(messages.adding(flagged))
    ended, saved = executor.plan_paying(operation, debts, path, planner)
    if saved is None and not ended.interrupted:
        executor.say(messages.if_the_flags_broke_it([each for each in flagged if debts[each]]))
    return ended, saved


def refuse_if_lossy(executor: Executor, plan: Plan, debts: Owed, name: str | None = None) -> None:
    """The one check for debts. `name` is that of a saved plan."""
    if any(debts.values()):
        debts = still_owed(debts, plan, executor.live.evidence, executor.live.findings)
    if found := [*omitted(plan, held_by(plan, debts)), *dropped(plan)]:
        executor.say(objection_lines(name or "the new plan", found))
        step = "Run `tfmend apply` with no saved plan, or make the plan with `tfmend plan`."
        step = step if name else "Check each address against the configuration."
        problem = "it would lose a replacement, so nothing was applied"
        raise TfmendError(name or "the new plan", problem, f"{step} To drop a debt, pass --forgive ADDRESS.")
