"""An apply that cannot lose a replacement: recall the debts, plan, check, apply, and say what is left."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tfmend.address import Address
from tfmend.engine import Engine, installed_engine
from tfmend.errors import TfmendError
from tfmend.evidence.bundle import Settlement
from tfmend.evidence.engines import TERRAGRUNT
from tfmend.evidence.formats import ERRORED_STATE
from tfmend.evidence.plan.model import Plan
from tfmend.recovery.choices import Shell
from tfmend.recovery.operations import MakePlan
from tfmend.recovery.planner import fits_one_command
from tfmend.recovery.policy import Activity, blocking
from tfmend.recovery.verification import dropped, moves_in, omitted
from tfmend.report import messages
from tfmend.report.lines import Line
from tfmend.report.text import before_a_plan
from tfmend.report.verification import objection_lines
from tfmend.sources.folder import Folder
from tfmend.sources.runs import Scope
from tfmend.sources.saved_plan import SavedPlan, saved_plan
from tfmend.sources.selection import Selection
from tfmend.sources.states import live_state, state_file, with_errored_state
from tfmend.sources.store import Store
from tfmend.sources.store_writer import writing
from tfmend.text import plural
from tfmend.verdicts.findings import Findings
from tfmend.verdicts.rules import Verdict
from tfmend.workflows.apply_arguments import EngineArguments
from tfmend.workflows.bookkeeping import settle
from tfmend.workflows.executor import Applied, Executor, Say
from tfmend.workflows.incident import NoEvidenceError, load
from tfmend.workflows.place import named_program
from tfmend.workflows.taint import taint_debts

_Owed = Mapping[Address, Verdict | None]


@dataclass(frozen=True)
class Request:
    arguments: EngineArguments
    program: str | None = None
    include: Sequence[Address] = ()
    forgive: Sequence[Address] = ()
    taint: bool = False


def apply(request: Request, say: Say, approve: Callable[[str], bool]) -> int:
    """The engine's exit code. `approve` is given the workspace."""
    arguments = request.arguments
    folder = Folder(Path(arguments.values.get("chdir", ".")))
    workspace = folder.selected_workspace()
    with writing(Store(folder.path, workspace)) as writer:
        program = named_program(request.program or _usual_program(folder, writer.store, arguments.saved_plan))
        state = arguments.values.get("state-out") or arguments.values.get("state")
        selection = Selection(folder.path, state=state and str(folder.path / state), engine=program)
        executor = Executor(Engine(program, folder.path), writer, selection, Scope.KEPT, say)
        earlier = _recall(executor, request)
        _look_around(executor, folder, request, has_kept_runs=earlier is not None)
        if arguments.saved_plan:
            saved, variables = _given_plan(executor, request, earlier), arguments.variables
        else:
            planned = _approved_plan(executor, request, earlier, lambda: approve(workspace))
            if isinstance(planned, int):
                return planned
            needs_variables = planned.plan.has_ephemeral_variables or planned.plan.engine.checks_variables_at_apply
            saved, variables = planned, arguments.variables if needs_variables else []
        if request.forgive:
            settle(writer, request.forgive, Settlement.FORGIVEN, executor.live)
            say(messages.forgiven(request.forgive))
        applied = executor.apply(saved, [*arguments.apply, *variables])
        _say_what_is_left(executor, applied, request.taint, quiet=earlier is None)
        return applied.code


def _usual_program(folder: Folder, store: Store, given_plan: str | None) -> str:
    if folder.uses_terragrunt:
        return TERRAGRUNT
    plans = [*([folder.path / given_plan] if given_plan else []), *(run.plan for run in store.runs()[-1:])]
    for path in plans:
        with suppress(TfmendError):
            if name := saved_plan(path, None).plan.engine.name:
                return name
    version = ""
    with suppress(TfmendError):
        if not folder.engine() and (local := folder.local_state(folder.selected_workspace())):
            version = state_file(str(local)).engine.version
    return folder.engine() or installed_engine(folder.path, version)


def _recall(executor: Executor, request: Request) -> Findings | None:
    """What the kept runs left, if there are any."""
    store, findings = executor.writer.store, None
    try:
        if store.runs() or (request.forgive and store.ledgers()):
            findings = executor.live.findings
    except NoEvidenceError:
        pass  # they are another backend's
    except TfmendError as error:
        step = f"{error.next_step} Or delete {store.root}, which forgets every debt in it."
        raise TfmendError(error.source, error.problem, step) from None
    known = {each.address for each in findings.replacements} if findings else set()
    if strange := [each for each in request.forgive if each not in known]:
        raise TfmendError(str(strange[0]), "no kept run owes it a replacement", "See `tfmend analyze`.")
    if findings:
        if blocking(findings.leftovers, Activity.NEW_WORK):
            raise _would_fork(store.root)
        decided = {*request.include, *request.forgive}
        executor.say(
            messages.left_alone(
                [each.address for each in findings.having(Verdict.UNKNOWN) if each.address not in decided]
            )
        )
        executor.say(messages.left_over(findings.leftovers))
    return findings


def _look_around(executor: Executor, folder: Folder, request: Request, has_kept_runs: bool) -> None:
    """At what runs without tfmend left in the folder. Their files may be old, so no replacement is added for them."""
    if (folder.path / ERRORED_STATE).is_file():
        state = live_state(folder, folder.selected_workspace(), executor.engine)
        if with_errored_state(state, [folder.path], write_failed=False).stale_backend:
            raise _would_fork(folder.path / ERRORED_STATE)
    with suppress(TfmendError):
        if has_kept_runs or request.arguments.saved_plan or not folder.logs():
            return
        incident = load(Selection(folder.path, engine=executor.engine.program), Scope.LIVE)
        lost = [each for each in incident.findings.to_replace if each not in request.include]
        executor.say(messages.lost_elsewhere(lost, incident.sources["log"]))
        executor.say(messages.left_over(incident.findings.leftovers))


def _would_fork(source: Path) -> TfmendError:
    problem = "the last run did not save its state, and applying now would fork it"
    return TfmendError(str(source), problem, "Run `tfmend analyze` for the steps that save it.")


def _owed(request: Request, earlier: Findings | None, *verdicts: Verdict) -> _Owed:
    found = earlier.having(*verdicts) if earlier else []
    owed = {
        each.address: each.verdict for each in found if each.address not in request.forgive and not each.is_inferred
    }
    return dict.fromkeys(request.include) | owed


def _given_plan(executor: Executor, request: Request, earlier: Findings | None) -> SavedPlan:
    name = request.arguments.saved_plan or ""
    saved = saved_plan(executor.engine.folder / name, executor.engine)
    owed = _owed(request, earlier, Verdict.LOST, Verdict.AT_RISK, Verdict.PENDING)
    step = "Run `tfmend apply` with no saved plan, or make the plan with `tfmend commands`."
    _refuse_if_lossy(name, saved.plan, owed, step, executor.say)
    return saved


def _approved_plan(
    executor: Executor, request: Request, earlier: Findings | None, approve: Callable[[], bool]
) -> SavedPlan | int:
    """The plan, or the exit code to end with."""
    arguments = request.arguments
    owed = _owed(request, earlier, Verdict.LOST, Verdict.AT_RISK) if arguments.can_replace else {}
    races = bool(owed or "replace" in arguments.values) and executor.engine.version().has_replace_race
    operation = MakePlan(tuple(owed), (*arguments.plan, "-detailed-exitcode"), races)
    if not fits_one_command(operation, Shell.POWERSHELL if sys.platform == "win32" else Shell.SH):
        step = "Run `tfmend ci --taint`, which writes them into the state, then apply again."
        raise TfmendError(plural(len(owed), "owed replacement"), "they do not fit on one command line", step)
    executor.say(messages.adding(operation.replace))
    ended, saved = executor.plan(operation, executor.writer.scratch / "plan")
    if saved is None:
        return 1 if ended.code in (0, 2) else ended.code
    if arguments.is_targeted:  # what it leaves out stays in the store
        held = {*saved.plan.changes, *moves_in(saved.plan)}
        owed = {address: verdict for address, verdict in owed.items() if address in held}
    _refuse_if_lossy("the new plan", saved.plan, owed, "Check each address against the configuration.", executor.say)
    has_changes = ended.code == 2
    return saved if not has_changes or arguments.is_on("auto-approve") or approve() else 1


def _refuse_if_lossy(name: str, plan: Plan, owed: _Owed, step: str, say: Say) -> None:
    if found := [*omitted(plan, owed), *dropped(plan)]:
        say(objection_lines(name, found))
        problem = "it would lose a replacement, so nothing was applied"
        raise TfmendError(name, problem, f"{step} To drop a debt, pass --forgive ADDRESS.")


def _say_what_is_left(executor: Executor, applied: Applied, taint: bool, quiet: bool) -> None:
    if applied.is_settled and applied.code == 0:
        executor.say(() if quiet else messages.nothing_owed())
        return
    incident = applied.incident
    if incident is None:
        return
    if taint and incident.findings.to_replace:
        try:
            taint_debts(executor)
            incident = executor.live
        except TfmendError as error:
            executor.say(messages.could_not_taint(error))
    executor.say([Line(), *before_a_plan(incident.report()), Line()])
    owed = incident.findings.having(Verdict.LOST, Verdict.AT_RISK)
    executor.say(messages.what_next([each.address for each in owed if each.is_inferred], len(owed)))
