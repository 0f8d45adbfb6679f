"""The engine's plan, with the owed replacements in it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from tfmend.checks.run import check_plan
from tfmend.engine.commands import Engine, Exit
from tfmend.engine.output import write
from tfmend.errors import TfmendError
from tfmend.evidence.plan.model import Plan
from tfmend.recovery.operations import CheckDebts, PlanNewWork
from tfmend.report import messages
from tfmend.report.check.text import after_a_plan
from tfmend.report.lines import Line
from tfmend.report.messages import Obstacle, Unguarded
from tfmend.report.transcript import Transcript
from tfmend.sources.config import folder_config
from tfmend.sources.saved_plan import saved_plan
from tfmend.sources.store import KeptRun
from tfmend.verdicts.findings import Owed
from tfmend.workflows.apply_arguments import EngineArguments
from tfmend.workflows.execution import Attendant, Execution, Say
from tfmend.workflows.executor import execute


def plan_with(execution: Execution, debts: Owed, arguments: EngineArguments) -> int:
    """The engine's exit code. The plan is saved even if the user saves none, so that it can be checked."""
    out, engine = arguments.values.get("out"), execution.engine
    execution.attendant = planner = _Planner(out)
    execution.plan_path = engine.folder / out if out else None
    if not (code := execute(execution, [PlanNewWork(debts, tuple(arguments.plan))])) and execution.saved:
        execution.say(_findings(execution.saved.plan, engine))
        execute(execution, [CheckDebts(debts)])
    return code or planner.code


def can_lose(engine: Engine, arguments: EngineArguments) -> bool:
    """Whether this plan could strand or drop a replacement, and so is worth reading though nothing is owed."""
    if arguments.can_replace and (arguments.is_targeted or "replace" in arguments.values):
        with suppress(TfmendError, OSError):
            return bool(folder_config(engine.folder, "").with_triggers)
    return False


def watched_plan(engine: Engine, arguments: EngineArguments, say: Say) -> int:
    """Run a plan with nothing owed. It only adds to stderr, and one that it cannot read is still the engine's plan."""
    out = arguments.values.get("out")
    with TemporaryDirectory(prefix="tfmend-") as scratch:
        path = engine.folder / out if out else Path(scratch, "plan")
        ended = _Planner(out).plan(engine, arguments.plan, path)
        if not ended.interrupted and ended.code in (0, 2):
            try:
                say(_findings(saved_plan(path, engine).plan, engine))
            except TfmendError:
                say(messages.unguarded(Unguarded(Obstacle.UNREADABLE_NEW_PLAN)))
    return ended.code


def _findings(plan: Plan, engine: Engine) -> list[Line]:
    config = plan.config or folder_config(engine.folder, plan.engine.name)
    return list(after_a_plan(check_plan(plan, config, plan.engine).findings, engine.folder.as_posix()))


class _Planner(Attendant):
    """The attendant that prints as the engine's own plan would. TF_CLI_ARGS is already among its flags."""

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


def plan_without_advice(engine: Engine, transcript: Transcript, flags: Sequence[str], out: Path) -> Exit:
    """Plan, with no advice to apply a file that is about to go. TF_IN_AUTOMATION would hide more than that."""
    logs = KeptRun(out.parent).logs
    return engine.without_cli_args("plan").run(["plan", *flags, f"-out={out}"], logs, transcript.planning)
