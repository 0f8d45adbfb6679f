"""How the engine's plan and apply are started and shown."""

from collections.abc import Sequence
from pathlib import Path

from tfmend.engine.commands import Engine, Exit
from tfmend.engine.output import write
from tfmend.report.transcript import Transcript
from tfmend.sources.saved_plan import SavedPlan
from tfmend.sources.store import KeptRun
from tfmend.workflows.apply_arguments import EngineArguments


class Display:
    """Two commands of the engine, one after the other, as in a script."""

    def plan(self, engine: Engine, flags: Sequence[str], path: Path) -> Exit:
        return engine.plan(flags, path)

    def apply(self, engine: Engine, flags: Sequence[str], saved: SavedPlan, logs: tuple[Path, Path]) -> Exit:
        return engine.run(["apply", *flags, str(saved.path.absolute())], logs)


class AsOneApply(Display):
    """The plan and its apply, joined to read as one `terraform apply`."""

    def __init__(self, arguments: EngineArguments, defers_warnings: bool = False) -> None:
        self.arguments, self.transcript = arguments, Transcript(write, defers_warnings)

    def plan(self, engine: Engine, flags: Sequence[str], path: Path) -> Exit:
        ended = plan_without_advice(engine, self.transcript, flags, path)
        self.transcript.planned(ended.code == 0)
        return ended

    def apply(self, engine: Engine, flags: Sequence[str], saved: SavedPlan, logs: tuple[Path, Path]) -> Exit:
        words = ["apply", *self.arguments.apply, *flags, str(saved.path.absolute())]
        ended = engine.without_cli_args("apply").run(words, logs, self.transcript.applying)
        self.transcript.end()
        return ended


def plan_without_advice(engine: Engine, transcript: Transcript, flags: Sequence[str], out: Path) -> Exit:
    """Plan, with no advice to apply a file that is about to go. TF_IN_AUTOMATION would hide more than that."""
    logs = KeptRun(out.parent).logs
    return engine.without_cli_args("plan").run(["plan", *flags, f"-out={out}"], logs, transcript.planning)
