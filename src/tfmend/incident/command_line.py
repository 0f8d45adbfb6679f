"""Working out the folder, the programs and the flags for the commands that tfmend runs or prints."""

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
from tfmend.system.files import is_stream, path_from
from tfmend.system.root.config import has_config
from tfmend.system.root.folder import Folder, engine_from_files
from tfmend.system.root.selection import BACKEND, NONE, Selection
from tfmend.system.root.terragrunt import is_unit

_MAY_USE_EARLY_VARIABLES = re.compile(
    rb'\b(?:backend|encryption)"?\s*["{:]|\b(?:source|version)\s*=.*\b(?:var|local)\.'
)


def root_module(flags: Selection) -> Path:
    """The root module's folder: the DIR argument, or --config if DIR holds only a pipeline's artifacts."""
    folder = flags.folder or Path()
    holds_code = has_config(folder) or is_unit(folder)
    return flags.config if flags.config and flags.config.is_dir() and not holds_code else folder


def program(given: str | None, engine: EngineVersion, via_terragrunt: bool) -> str:
    """The engine to run: that of --engine, or else Terragrunt, the one in the evidence, or the installed one."""
    if given:
        return named_program(given)
    return TERRAGRUNT if via_terragrunt else engine.name or installed_engine()


def named_program(given: str) -> str:
    """A bare name as it is, and a path made absolute, so that the program is also found from another folder."""
    return given if Path(given).name == given else str(Path(given).absolute())


def own_command() -> tuple[str, ...]:
    """The command that starts this tfmend, for use in the steps that it prints."""
    if shutil.which("tfmend"):
        return ("tfmend",)
    started_as = Path(sys.argv[0])
    return (str(started_as.absolute()),) if started_as.stem == "tfmend" else (sys.executable, "-m", "tfmend")


def evidence_flags(flags: Selection, home: Path) -> tuple[str, ...]:
    """The tfmend flags that name the same evidence from inside the folder `home`.

    --state is left out, since a copy of the state goes stale. So is each --var, since its value may be a secret.
    """
    files = [("--plan", flags.plan), *(("--log", log) for log in flags.logs or ())]
    words = [word for flag, name in files if name and not is_stream(name) for word in (flag, path_from(name, home))]
    if (folder := flags.folder or Path()) != home:
        words.insert(0, path_from(folder, home))
    if flags.config:
        words += ["--config", path_from(flags.config, home)]
    if flags.history:  # "./" tells a folder named backend from the keyword
        history = os.path.join(".", path_from(flags.history, home))  # noqa: PTH118 (Path would drop the dot)
        words += ["--history", BACKEND if flags.history == BACKEND else history]
    elif not flags.time_limit.is_allowed:
        words += ["--history", NONE]
    if flags.since:
        words += ["--since", flags.since.astimezone().isoformat(timespec="seconds")]
    if flags.unit:
        words += ["--unit", flags.unit]
    if flags.engine:
        words += ["--engine", named_program(flags.engine)]
    return (*words, *(f"-{flag}" for flag in without_values(flags.variables or ())))


def with_variables_of(flags: Selection, plan_arguments: Sequence[str]) -> Selection:
    """The selection with the -var and -var-file flags among the plan's arguments.

    OpenTofu can use variables in a backend, in encryption or in a module's source, and then needs them even to read the
    state. Only if the configuration may do that do they go in `variables`, which every step repeats.
    """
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
    """The engine to run `show` on a plan that tfmend cannot read itself, before any evidence has named an engine.

    That is usually OpenTofu, since only OpenTofu writes encrypted plans.
    """
    home = Folder(root_module(flags))
    likely = EngineVersion(engine_from_files(home.path) if home.may_run_remotely else TOFU)
    return engine_in(home.path, program(flags.engine, likely, home.uses_terragrunt), {}, flags)
