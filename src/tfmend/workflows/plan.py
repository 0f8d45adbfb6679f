"""The engine's plan, with the owed replacements in it."""

from collections.abc import Sequence
from pathlib import Path

from tfmend.engine import Exit
from tfmend.engine.output import write
from tfmend.report.transcript import Transcript
from tfmend.workflows.apply_arguments import EngineArguments
from tfmend.workflows.debts import Owed, check_new_plan, paying
from tfmend.workflows.executor import Executor

_ALREADY_AMONG_THE_FLAGS = ("TF_CLI_ARGS", "TF_CLI_ARGS_plan")


def plan_with(executor: Executor, debts: Owed, arguments: EngineArguments) -> int:
    """The engine's exit code. The plan is saved even if the user saves none, so that it can be checked."""
    out, engine = arguments.values.get("out"), executor.engine

    def plan(flags: Sequence[str], path: Path) -> Exit:
        if out:
            return engine.without(*_ALREADY_AMONG_THE_FLAGS).run(["plan", *flags, f"-out={out}"])
        transcript = Transcript(write, defers_warnings=False)
        ended = plan_without_advice(executor, transcript, flags, path)
        transcript.planned(ended.code in (0, 2))
        return ended

    path = engine.folder / out if out else executor.writer.scratch / "plan"
    ended, saved = executor.plan(paying(executor, debts, arguments), path, plan)
    if saved:
        check_new_plan(saved.plan, debts, arguments, executor.say)
    return ended.code


def plan_without_advice(executor: Executor, transcript: Transcript, flags: Sequence[str], out: Path) -> Exit:
    """The advice would be to apply a file that is about to go. TF_IN_AUTOMATION would hide more than that."""
    logs = executor.writer.scratch / "plan.stdout", executor.writer.scratch / "plan.stderr"
    for log in logs:
        log.unlink(missing_ok=True)
    engine = executor.engine.without(*_ALREADY_AMONG_THE_FLAGS)
    return engine.run(["plan", *flags, f"-out={out}"], logs, transcript.planning)
