"""A plan for tfmend's own eyes, which asks the engine what the files cannot tell. It changes nothing."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from tfmend.engine.commands import Engine
from tfmend.errors import TfmendError
from tfmend.evidence.log.model import Run
from tfmend.evidence.plan.model import Plan
from tfmend.recovery.variables import plan_to_follow
from tfmend.sources.saved_plan import saved_plan
from tfmend.sources.store import KeptRun
from tfmend.workflows.incident import Incident
from tfmend.workflows.variables import with_variables
from tfmend.workflows.workspace import GUARDED, Workspace


def plan_unseen(engine: Engine, scratch: Path, flags: Sequence[str]) -> Plan | Run:
    """The plan, or the run with its errors if it failed."""
    engine, files = engine.unseen().without_cli_args("plan"), KeptRun(scratch)
    files.plan.unlink(missing_ok=True)
    ended = engine.run(["plan", "-input=false", *flags, f"-out={files.plan}"], files.logs, lambda *_: None)
    if ended.interrupted:
        raise KeyboardInterrupt
    try:
        if not ended.code:
            return replace(saved_plan(files.plan, engine).plan, source="a fresh plan")
    except TfmendError:
        pass
    return files.run() or Run("the engine")


def plain_plan(workspace: Workspace, live: Incident, flags: Sequence[str]) -> Plan | None:
    """What a plain plan would do now. None if it failed."""
    engine, scratch = workspace.engine, workspace.writer.scratch
    flags = with_variables(engine, scratch, live, flags, plan_to_follow(live.evidence))
    plan = plan_unseen(engine, scratch, (*workspace.state_flag, *flags))
    return plan if isinstance(plan, Plan) else None


def plan_now(incident: Incident) -> Plan | None:
    """The same for a report, which holds no lock on the store and leaves nothing in the folder."""
    evidence = incident.evidence
    engine = incident.engine.with_env({GUARDED: str(incident.store.root.parent.resolve())})  # a stand-in adds nothing
    with TemporaryDirectory(prefix="tfmend-") as scratch:
        plan = plan_unseen(
            engine, Path(scratch), with_variables(engine, Path(scratch), incident, (), plan_to_follow(evidence))
        )
    return plan if isinstance(plan, Plan) else None
