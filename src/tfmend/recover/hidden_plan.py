"""Plans that tfmend makes without showing or applying them, to ask the engine what the files cannot tell.

This file also has `with_variables`, which gives any new plan the approved plan's variable values.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tfmend.errors import TfmendError
from tfmend.incident.load import Incident
from tfmend.read.log.run import Run
from tfmend.read.plan.plan import Plan
from tfmend.recover.planning.variables import as_json_file, filling_in, plan_to_follow
from tfmend.recover.workspace import GUARDED, Workspace
from tfmend.report.spinner import doing
from tfmend.system.engine import Engine
from tfmend.system.files import write_for_the_engine
from tfmend.system.root.config import uses_encryption
from tfmend.system.root.saved_plan import saved_plan
from tfmend.system.root.terragrunt import working_folder
from tfmend.system.root.variables import in_flags, set_today
from tfmend.system.store import SavedRun


def make_hidden_plan(
    engine: Engine, scratch: Path, flags: Sequence[str], purpose: str = "to see what is left"
) -> Plan | Run:
    """Plan with no output. Returns the plan, or if planning failed, the run with its errors."""
    engine, files = engine.without_step_outputs().without_cli_args("plan"), SavedRun(scratch)
    files.plan.unlink(missing_ok=True)
    with doing(f"planning, {purpose}"):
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
    """A hidden plan with no -replace, which shows what the user's next plan would do. None if planning failed."""
    engine, scratch = workspace.engine, workspace.writer.scratch
    flags = with_variables(engine, scratch, live, flags, plan_to_follow(live.evidence))
    plan = make_hidden_plan(engine, scratch, (*workspace.state_flag, *flags))
    return plan if isinstance(plan, Plan) else None


def plan_now(incident: Incident) -> Plan | None:
    """Like `plain_plan`, but for `--next-plan now`: it does not lock the store, and leaves no file in the folder."""
    evidence = incident.evidence
    # If a tfmend stands in for the engine, it must not add -replace flags to this plan.
    engine = incident.engine.with_env({GUARDED: str(incident.store.root.parent.resolve())})
    with TemporaryDirectory(prefix="tfmend-") as scratch:
        plan = make_hidden_plan(
            engine, Path(scratch), with_variables(engine, Path(scratch), incident, (), plan_to_follow(evidence))
        )
    return plan if isinstance(plan, Plan) else None


def with_variables(
    engine: Engine, scratch: Path, live: Incident, flags: Sequence[str], approved: Plan | None, command: str = "plan"
) -> tuple[str, ...]:
    """The flags, plus a private -var-file with the approved plan's variable values.

    A variable is left out of that file if a flag gives it, or if what sets it has changed since. For example, a plan
    made with `-var-file=prod.tfvars` overrode dev.auto.tfvars. While dev.auto.tfvars is unedited, the prod values win.
    """
    given = (*(flag for flag in engine.given_variables(command) if flag not in flags), *flags)
    if approved is None or not approved.variables or (today := set_today(engine)) is None:
        return given
    evidence = live.evidence
    # A Terragrunt unit's folder holds only a part of its configuration.
    config = (None if engine.is_terragrunt else evidence.config_now) or evidence.config
    changed = today.values.keys() - live.inputs.unchanged_variables(approved, evidence.config, today)
    flagged = {name for name, _ in in_flags(given, working_folder(engine.folder))}
    return (*variable_file(engine, scratch, filling_in(approved, config, changed | flagged)), *given)


def variable_file(engine: Engine, scratch: Path, values: Mapping[str, Any]) -> tuple[str, ...]:
    """Write the values to a private file, and return its -var-file flag. Returns no flag if there are no values."""
    if not values:
        return ()
    path = scratch / "plan.tfvars.json"
    write_for_the_engine(path, as_json_file(values), uses_encryption(working_folder(engine.folder)))
    return (f"-var-file={path}",)
