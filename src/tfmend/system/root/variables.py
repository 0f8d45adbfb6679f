"""The values that files, flags, the environment and Terragrunt give to a root module's variables today.

tfmend needs them for two things: to tell whether a variable has changed since the failed plan, and to mask secrets in
the errors that it quotes.
"""

import os
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from tfmend.errors import TfmendError
from tfmend.failures.masking.literals import literals_in
from tfmend.failures.masking.secrets import marked_variables, variable_secrets
from tfmend.failures.masking.shapes import could_be_secret, is_secret_name
from tfmend.lazy import pattern
from tfmend.read.config.modules import Config
from tfmend.read.values import leaves
from tfmend.recover.planning.choices import VAR, VAR_FILE, variable_flags
from tfmend.system.engine import Engine
from tfmend.system.programs import environment
from tfmend.system.root.config import MAX_SOURCE_BYTES
from tfmend.system.root.terragrunt import working_folder
from tfmend.text import decode

Assigned = Iterator[tuple[str, Any]]
"""Pairs of a variable's name and a value. A name may come more than once."""
_AUTO_LOADED = ("terraform.tfvars", "terraform.tfvars.json", "*.auto.tfvars", "*.auto.tfvars.json")

SHORTEST_GIVEN = 6
"""The shortest value of a flag that `given_values` returns. Masking "1" or "prod" would blank out ordinary words."""
SHORTEST_INHERITED = 8
"""The same limit for the value of an environment variable."""
_DESCRIBES_THE_MACHINE = pattern(
    r"\w*PATH|LANG\w*|LC_\w+|TERM\w*|USER|LOGNAME|HOSTNAME|\w*_(?:REGION|PROFILE|WORKSPACE|ENGINE)|TF_CLI_ARGS\w*"
    r"|GITHUB_(?:ACTION|ACTOR|EVENT_NAME|JOB|\w*REF\w*|REPOSITORY\w*|WORKFLOW)|CI_(?:PROJECT|JOB|COMMIT_REF)_(?:NAME|SLUG)"
)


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
    """The values that the variables get when no -var or -var-file flag is given. Defaults are not included."""

    values: Mapping[str, list[Any]]
    """For each variable, every value that something gives it. Precedence is not worked out."""
    files: Sequence[Path]
    """The files that the engine loads automatically, such as terraform.tfvars."""
    outside_files: Set[str]
    """The variables that the environment or Terragrunt sets."""


def set_today(engine: Engine) -> SetToday | None:
    """Read the automatic .tfvars files, TF_VAR_ and Terragrunt's inputs. None if `terragrunt render` fails."""
    folder, assigned = engine.folder, list(in_environment(environment()))
    if engine.is_terragrunt:
        folder = working_folder(folder)
        try:
            assigned += _by_terragrunt(msgspec.json.decode(engine.capture("render", "--json"), type=_Unit), folder)
        except (TfmendError, msgspec.MsgspecError):
            return None
    files = sorted({path for top in (engine.folder, folder) for name in _AUTO_LOADED for path in top.glob(name)})
    values: dict[str, list[Any]] = {}
    for name, value in (*assigned, *in_files(files)):
        values.setdefault(name, []).append(value)
    return SetToday(values, files, {name for name, _ in assigned})


def local_secrets(root: Path, config: Config | None, flags: Sequence[str]) -> tuple[Any, ...]:
    """The secrets to mask that files, flags and the environment hold: values of secret variables, and credentials.

    Every value that any source gives to a secret variable is included, since nothing shows which one the run used.
    """
    marked, files = marked_variables(config), (*root.glob("*.tfvars"), *root.glob("*.tfvars.json"))
    assigned = [*in_files(files), *in_environment(environment()), *in_flags((*_tf_cli_args(), *flags), root)]
    # Providers and backends take their credentials from the environment.
    secret_by_name = (value for name, value in os.environ.items() if name != "PWD" and is_secret_name(name))
    credentials = filter(could_be_secret, secret_by_name)
    return (*(secret for name, value in assigned for secret in variable_secrets(name, value, marked)), *credentials)


def given_values(root: Path, flags: Sequence[str]) -> tuple[str, ...]:
    """The values from -var, -var-file and the environment that could be secrets, whatever their names.

    A secret can have a harmless name, so these values are masked too. Paths and settings such as AWS_REGION are not.
    """
    from_flags = (leaf for _, value in in_flags((*_tf_cli_args(), *flags), root) for _, leaf in leaves(value))
    from_env = (value for name, value in os.environ.items() if not _DESCRIBES_THE_MACHINE.fullmatch(name))
    return (
        *(value for value in from_flags if could_be_secret(value, SHORTEST_GIVEN)),
        *(value for value in from_env if could_be_secret(value, SHORTEST_INHERITED) and not os.path.lexists(value)),
    )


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
            yield from _possible_values(name, text)


def in_environment(env: Mapping[str, str]) -> Assigned:
    for name, text in env.items():
        if name.startswith("TF_VAR_"):
            yield from _possible_values(name.removeprefix("TF_VAR_"), text)


def _by_terragrunt(unit: _Unit, folder: Path) -> Assigned:
    yield from (unit.inputs or {}).items()
    for extra in ((unit.terraform and unit.terraform.extra_arguments) or {}).values():
        if "plan" in (extra.commands or ()):
            yield from in_environment(extra.env_vars or {})
            yield from in_flags(extra.arguments or (), folder)
            names = (*(extra.required_var_files or ()), *(extra.optional_var_files or ()))
            yield from in_files(folder / name for name in names)


def _possible_values(name: str, text: str) -> Assigned:
    """The text as a string and, if it looks like a list or a map, also parsed as HCL.

    The engine chooses between the two by the variable's type, which is not known here.
    """
    yield name, text
    if text.lstrip().startswith(("{", "[")):
        yield name, literals_in(f"value = {text}").get("value")


def _tf_cli_args() -> list[str]:
    words: list[str] = []
    for name, text in os.environ.items():
        with suppress(ValueError):
            words += shlex.split(text) if name.startswith("TF_CLI_ARGS") else ()
    return words
