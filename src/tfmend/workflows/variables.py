"""Giving the engine the approved plan's variables, in a private file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tfmend.engine.commands import Engine
from tfmend.evidence.plan.model import Plan
from tfmend.recovery.variables import as_json_file, filling_in
from tfmend.sources.files import write_private
from tfmend.sources.variables import names_set_today
from tfmend.timeline.records import Evidence


def with_variables(
    engine: Engine,
    scratch: Path,
    evidence: Evidence,
    flags: Sequence[str],
    approved: Plan | None,
    command: str = "plan",
) -> tuple[str, ...]:
    """The flags, with the approved plan's values wherever nothing sets one today."""
    given = (*(flag for flag in engine.given_variables(command) if flag not in flags), *flags)
    if approved is None or not approved.variables or (set_today := names_set_today(engine, given)) is None:
        return given
    config = None if engine.is_terragrunt else evidence.config_now  # a unit's own files are only a part
    return (*variable_file(scratch, filling_in(approved, config or evidence.config, set_today)), *given)


def variable_file(scratch: Path, values: Mapping[str, Any]) -> tuple[str, ...]:
    path = scratch / "plan.tfvars.json"
    write_private(path, as_json_file(values))
    return (f"-var-file={path}",) if values else ()
