"""Working out where a recovery runs, and with which programs."""

import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tfmend.read.config.modules import SOURCE_FILE
from tfmend.read.engines import TERRAGRUNT, TOFU, EngineVersion
from tfmend.recover.planning.choices import variable_flags, without_values
from tfmend.system.engine import Engine, installed_engine
from tfmend.system.files import is_stream
from tfmend.system.root.config import has_config
from tfmend.system.root.folder import Folder, engine_by_signs
from tfmend.system.root.selection import BACKEND, NONE, Selection
from tfmend.system.root.terragrunt import is_unit

_MAY_USE_EARLY_VARIABLES = re.compile(
    rb'\b(?:backend|encryption)"?\s*["{:]|\b(?:source|version)\s*=.*\b(?:var|local)\.'
)


def root_module(flags: Selection) -> Path:
    """DIR, unless that holds only artifacts and --config names the real folder."""
    folder = flags.folder or Path()
    holds_code = has_config(folder) or is_unit(folder)
    return flags.config if flags.config and flags.config.is_dir() and not holds_code else folder


def program(given: str | None, engine: EngineVersion, via_terragrunt: bool) -> str:
    if given:
        return named_program(given)
    return TERRAGRUNT if via_terragrunt else engine.name or installed_engine()


def named_program(given: str) -> str:
    """The program, named so that it is found from another folder too."""
    return given if Path(given).name == given else str(Path(given).absolute())


def own_command() -> tuple[str, ...]:
    if shutil.which("tfmend"):
        return ("tfmend",)
    started_as = Path(sys.argv[0])
    return (str(started_as.absolute()),) if started_as.stem == "tfmend" else (sys.executable, "-m", "tfmend")


def evidence_flags(flags: Selection, home: Path) -> tuple[str, ...]:
    """What names the same evidence from inside `home`. A copy of the state goes stale, so it is left out."""
    files = [("--plan", flags.plan), *(("--log", each) for each in flags.logs or ())]
    words = [
        word for flag, name in files if name and not is_stream(name) for word in (flag, os.path.relpath(name, home))
    ]
    if (folder := flags.folder or Path()) != home:
        words.insert(0, os.path.relpath(folder, home))
    if flags.config:
        words += ["--config", os.path.relpath(flags.config, home)]
    if flags.history:  # a folder that is called backend needs its dot
        words += ["--history", BACKEND if flags.history == BACKEND else f"./{os.path.relpath(flags.history, home)}"]
    elif not flags.time_limit.is_allowed:
        words += ["--history", NONE]
    if flags.since:
        words += ["--since", flags.since.astimezone().isoformat(timespec="seconds")]
    if flags.unit:
        words += ["--unit", flags.unit]
    if flags.engine:
        words += ["--engine", named_program(flags.engine)]
    return (*words, *(f"-{each}" for each in without_values(flags.variables or ())))


def with_variables_of(flags: Selection, plan_arguments: Sequence[str]) -> Selection:
    """The selection with the plan's variables. Every step repeats them, but only where OpenTofu may need them early."""
    given, home = variable_flags(plan_arguments), root_module(flags)
    flags = replace(flags, plan_variables=given)
    if not given or not has_config(home):
        return flags
    texts = (path.read_bytes() for path in home.iterdir() if SOURCE_FILE.fullmatch(path.name) and path.is_file())
    if os.environ.get("TF_ENCRYPTION") or any(map(_MAY_USE_EARLY_VARIABLES.search, texts)):
        return replace(flags, variables=(*(flags.variables or ()), *given))
    return flags


def engine_in(folder: Path, name: str, env: Mapping[str, str], flags: Selection) -> Engine:
    return Engine(name, folder, env, flags.variables or (), flags.by_chdir)


def opener(flags: Selection) -> Engine:
    """The engine that opens a plan before any evidence has named one. Only OpenTofu writes an encrypted one."""
    home = Folder(root_module(flags))
    likely = EngineVersion(engine_by_signs(home.path) if home.may_run_remotely else TOFU)
    return engine_in(home.path, program(flags.engine, likely, home.uses_terragrunt), {}, flags)
