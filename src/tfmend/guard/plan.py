"""`tfmend plan`, and the planning half of `tfmend apply`: the engine's plan, with the lost replacements added."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from tfmend.check.report import plan_warning_lines
from tfmend.check.run import check_plan
from tfmend.core.findings import ToReplace
from tfmend.core.verdicts import Verdict
from tfmend.errors import TfmendError
from tfmend.guard.recall import Request, read_unfinished_work, to_replace
from tfmend.incident.load import Incident
from tfmend.read.address import Address
from tfmend.read.plan.plan import Plan
from tfmend.recover.loop import MAX_RESTARTS
from tfmend.recover.planning.choices import Choices, Shell
from tfmend.recover.planning.operations import MakePlan
from tfmend.recover.planning.planner import fits_one_command
from tfmend.recover.steps.compare import refuse_if_it_loses
from tfmend.recover.steps.job import Ending, Job
from tfmend.recover.steps.plan import Planned, make_plan
from tfmend.recover.workspace import Display, Say, Workspace, plan_without_advice
from tfmend.report import messages
from tfmend.report.as_the_engine import Transcript
from tfmend.report.lines import Line
from tfmend.report.messages import GuardBlocker, Unguarded
from tfmend.system.arguments import EngineArguments
from tfmend.system.engine import Engine, Exit, write
from tfmend.system.root.config import folder_config
from tfmend.system.root.saved_plan import saved_plan
from tfmend.text import plural


def guarded_plan(workspace: Workspace, request: Request, arguments: EngineArguments, live: Incident | None) -> int:
    """Run the user's plan with the lost replacements added, and return the engine's exit code.

    The plan is saved to a file even without -out, so that tfmend can check that it holds those replacements.
    """
    out, engine = arguments.values.get("out"), workspace.engine
    display = _AsOnePlan(out)
    job = Job(
        Choices(to_accept=tuple(request.to_accept)), display=display, plan_file=engine.folder / out if out else None
    )
    planned, live = plan_new_work(workspace, job, request, arguments, live)
    if planned.saved:
        workspace.say(_check_warnings(planned.saved.plan, engine))
        refuse_if_it_loses(
            workspace, job, live, planned.saved.plan, to_replace(live, request, arguments), is_saved=False
        )
    return planned.code or display.code


def plan_new_work(
    workspace: Workspace, job: Job, request: Request, arguments: EngineArguments, live: Incident | None
) -> tuple[Planned, Incident | None]:
    """Make the user's plan with the lost replacements added. Returns it with the incident that they were read from.

    Plans again if someone wrote the state in the meantime, or if the plan failed and --retry allows another try.
    """
    restarts = 0
    while True:
        planned = _plan_once(workspace, job, to_replace(live, request, arguments), arguments, live)
        if planned.ending is Ending.STATE_MOVED:
            if (restarts := restarts + 1) > MAX_RESTARTS:
                raise TfmendError(*messages.state_keeps_moving())
            workspace.say(messages.state_moved())
        elif not (planned.ending is Ending.PLAN_FAILED and job.retries.wait_after(planned.failures, workspace.say)):
            return planned, live
        live = read_unfinished_work(workspace, request, live is not None or planned.ending is Ending.STATE_MOVED)


def _plan_once(
    workspace: Workspace, job: Job, unfinished: ToReplace, arguments: EngineArguments, live: Incident | None
) -> Planned:
    """Plan with a -replace flag for each instance in `unfinished` that needs one.

    An instance gets no flag at first if its trigger may not have changed yet, since the plan may then replace it
    anyway, or rightly leave it alone. `make_plan` adds the flag if the plan shows that it is needed.
    """
    unfired = set[Address]()
    if live and any(unfinished.values()):
        findings = live.accepting(job.choices.to_accept).findings
        unfired = {lost.address for lost in findings.unfinished_replacements if lost.trigger_may_be_unchanged}
        unfired |= findings.waiting_for_updates(Verdict.LOST, Verdict.AT_RISK)
    flagged = tuple(
        address
        for address, verdict in unfinished.items()
        if not verdict or (verdict.needs_replace and address not in unfired)
    )
    replaces = flagged or "replace" in arguments.values
    plan = MakePlan(flagged, tuple(arguments.plan), bool(replaces) and workspace.engine.version().has_replace_race)
    if flagged and not fits_one_command(plan, Shell.POWERSHELL if sys.platform == "win32" else Shell.SH):
        step = "Run `tfmend ci --taint`, which writes them into the state, then apply again."
        raise TfmendError(
            "the plan", f"it needs {plural(len(flagged), '-replace flag')}, too many for one command", step
        )
    workspace.say(messages.adding(flagged))
    planned = make_plan(workspace, job, live, plan, unfinished)
    if planned.ending is Ending.PLAN_FAILED:
        workspace.say(messages.if_the_flags_broke_it([address for address in flagged if unfinished[address]]))
    return planned


def may_lose_a_replacement(engine: Engine, arguments: EngineArguments) -> bool:
    """Whether this plan is worth checking even though nothing is lost so far.

    In a configuration with `replace_triggered_by`, -target can change a trigger and leave out its dependent. With
    -replace, some engine versions can drop a triggered replacement from the plan.
    """
    if arguments.can_replace and (arguments.is_targeted or "replace" in arguments.values):
        with suppress(TfmendError, OSError):
            return bool(folder_config(engine.folder, "").with_triggers)
    return False


def watched_plan(engine: Engine, arguments: EngineArguments, say: Say) -> int:
    """Run the user's plan unchanged, and then warn on stderr if applying it would lose a replacement.

    The exit code is always the engine's, even if tfmend cannot read the plan.
    """
    out = arguments.values.get("out")
    with TemporaryDirectory(prefix="tfmend-") as scratch:
        path = engine.folder / out if out else Path(scratch, "plan")
        ended = _AsOnePlan(out).plan(engine, arguments.plan, path)
        if not ended.interrupted and ended.code in (0, 2):
            try:
                say(_check_warnings(saved_plan(path, engine).plan, engine))
            except TfmendError:
                say(messages.unguarded(Unguarded(GuardBlocker.UNREADABLE_NEW_PLAN)))
    return ended.code


def _check_warnings(plan: Plan, engine: Engine) -> list[Line]:
    """What the rules of `tfmend check` find in the new plan."""
    config = plan.config or folder_config(engine.folder, plan.engine.name)
    return list(plan_warning_lines(check_plan(plan, config, plan.engine).findings, engine.folder.as_posix()))


class _AsOnePlan(Display):
    """Runs the plan so that its output reads like that of the `plan` that the user typed.

    TF_CLI_ARGS is turned off, because `flags` already holds its words.
    """

    def __init__(self, out: str | None) -> None:
        self._out, self.code = out, 0

    def plan(self, engine: Engine, flags: Sequence[str], path: Path) -> Exit:
        if self._out:
            ended = engine.without_cli_args("plan").run(["plan", *flags, f"-out={self._out}"])
        else:
            transcript = Transcript(write, defers_warnings=False)
            ended = plan_without_advice(engine, transcript, flags, path)
            transcript.planned_only()
        self.code = ended.code
        return ended
