"""Giving the engine the approved plan's variables, in a private file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tfmend.engine.commands import Engine
from tfmend.evidence.plan.model import Plan
from tfmend.recovery.variables import as_json_file, filling_in
from tfmend.sources.config import uses_encryption
from tfmend.sources.files import write_for_the_engine
from tfmend.sources.terragrunt import working_folder
from tfmend.sources.variables import in_flags, set_today
from tfmend.workflows.incident import Incident


def with_variables(
    engine: Engine, scratch: Path, live: Incident, flags: Sequence[str], approved: Plan | None, command: str = "plan"
) -> tuple[str, ...]:
    """The flags, with the approved plan's value of each variable that no flag gives and nobody has changed since.

    A plan made with `-var-file=prod.tfvars` overrode dev.auto.tfvars. As long as that file is as it was, prod wins.
    """
    given = (*(flag for flag in engine.given_variables(command) if flag not in flags), *flags)
    if approved is None or not approved.variables or (today := set_today(engine)) is None:
        return given
    evidence = live.evidence
    config = (None if engine.is_terragrunt else evidence.config_now) or evidence.config  # a unit's files are a part
    changed = today.values.keys() - live.inputs.unchanged_variables(approved, evidence.config, today)
    flagged = {name for name, _ in in_flags(given, working_folder(engine.folder))}
    return (*variable_file(engine, scratch, filling_in(approved, config, changed | flagged)), *given)


def variable_file(engine: Engine, scratch: Path, values: Mapping[str, Any]) -> tuple[str, ...]:
    if not values:
        return ()
    path = scratch / "plan.tfvars.json"
    write_for_the_engine(path, as_json_file(values), uses_encryption(working_folder(engine.folder)))
    return (f"-var-file={path}",)
