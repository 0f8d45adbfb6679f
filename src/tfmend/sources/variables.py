"""The values that a root module's variables are given today: by files, flags, the environment and Terragrunt."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from tfmend.diagnosis.secrets.literals import literals_in
from tfmend.engine.commands import Engine
from tfmend.errors import TfmendError
from tfmend.recovery.choices import VAR, VAR_FILE, variable_flags
from tfmend.sources.config import MAX_SOURCE_BYTES
from tfmend.sources.terragrunt import working_folder
from tfmend.text import decode

Assigned = Iterator[tuple[str, Any]]
"""Names and values. A name may come more than once."""
_LOADED_UNASKED = ("terraform.tfvars", "terraform.tfvars.json", "*.auto.tfvars", "*.auto.tfvars.json")


class _ExtraArguments(msgspec.Struct):
    commands: list[str] | None = None
    arguments: list[str] | None = None
    env_vars: dict[str, str] | None = None
    required_var_files: list[str] | None = None
    optional_var_files: list[str] | None = None


class _TerraformBlock(msgspec.Struct):
    extra_arguments: dict[str, _ExtraArguments] | None = None


class _Unit(msgspec.Struct):
    inputs: dict[str, Any] | None = None
    terraform: _TerraformBlock | None = None


class SetToday(NamedTuple):
    """What gives the variables their values, apart from flags and defaults."""

    values: Mapping[str, list[Any]]
    files: Sequence[Path]
    """Those that the engine loads unasked."""
    outside_files: Set[str]
    """The variables that the environment or Terragrunt sets."""


def set_today(engine: Engine) -> SetToday | None:
    """None if Terragrunt does not say which it sets."""
    folder, assigned = engine.folder, list(in_environment(os.environ))
    if engine.is_terragrunt:
        folder = working_folder(folder)
        try:
            assigned += _by_terragrunt(msgspec.json.decode(engine.capture("render", "--json"), type=_Unit), folder)
        except (TfmendError, msgspec.MsgspecError):
            return None
    files = sorted({path for top in (engine.folder, folder) for name in _LOADED_UNASKED for path in top.glob(name)})
    values: dict[str, list[Any]] = {}
    for name, value in (*assigned, *in_files(files)):
        values.setdefault(name, []).append(value)
    return SetToday(values, files, {name for name, _ in assigned})


def _by_terragrunt(unit: _Unit, folder: Path) -> Assigned:
    yield from (unit.inputs or {}).items()
    for extra in ((unit.terraform and unit.terraform.extra_arguments) or {}).values():
        if "plan" in (extra.commands or ()):
            yield from in_environment(extra.env_vars or {})
            yield from in_flags(extra.arguments or (), folder)
            names = (*(extra.required_var_files or ()), *(extra.optional_var_files or ()))
            yield from in_files(folder / name for name in names)


def in_files(paths: Iterable[Path]) -> Assigned:
    for path in paths:
        with suppress(OSError):
            if path.is_file():  # a pipe would block
                with path.open("rb") as file:
                    yield from literals_in(decode(file.read(MAX_SOURCE_BYTES))).items()


def in_flags(words: Iterable[str], folder: Path) -> Assigned:
    for flag in variable_flags(words):
        if flag.startswith(VAR_FILE):
            yield from in_files([folder / flag.removeprefix(VAR_FILE)])
        else:
            name, _, text = flag.removeprefix(VAR).partition("=")
            yield from _readings(name, text)


def in_environment(env: Mapping[str, str]) -> Assigned:
    for name, text in env.items():
        if name.startswith("TF_VAR_"):
            yield from _readings(name.removeprefix("TF_VAR_"), text)


def _readings(name: str, text: str) -> Assigned:
    """The engine takes the text as it is or as HCL, by the variable's type."""
    yield name, text
    if text.lstrip().startswith(("{", "[")):
        yield name, literals_in(f"value = {text}").get("value")
