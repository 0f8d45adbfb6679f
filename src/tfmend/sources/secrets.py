"""Secrets that only the folder and the environment reveal."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tfmend.diagnosis.secrets.literals import literals_in
from tfmend.diagnosis.secrets.names import could_be_secret, is_secret_name
from tfmend.diagnosis.secrets.variables import marked_variables, variable_secrets
from tfmend.evidence.config.modules import Config
from tfmend.sources.config import MAX_SOURCE_BYTES
from tfmend.text import decode


def local_secrets(root: Path, config: Config | None) -> tuple[Any, ...]:
    """Every value that a secret variable is given, since nothing shows which of them the run used."""
    marked = marked_variables(config)
    assigned = [*_in_files(root), *_in_environment()]
    # Providers and backends take their credentials from the environment.
    named = (value for name, value in os.environ.items() if name != "PWD" and is_secret_name(name))
    credentials = filter(could_be_secret, named)
    return (*(each for name, value in assigned for each in variable_secrets(name, value, marked)), *credentials)


def _in_files(root: Path) -> Iterator[tuple[str, Any]]:
    paths: list[Path] = []
    with suppress(OSError):
        paths = [path for path in root.iterdir() if path.name.endswith((".tfvars", ".tfvars.json"))]
    for path in paths:
        with suppress(OSError):
            if path.is_file():  # a pipe would block
                with path.open("rb") as file:
                    yield from literals_in(decode(file.read(MAX_SOURCE_BYTES))).items()


def _in_environment() -> Iterator[tuple[str, Any]]:
    for name, text in os.environ.items():
        if name.startswith("TF_VAR_"):
            yield from _readings(name.removeprefix("TF_VAR_"), text)
        elif name.startswith("TF_CLI_ARGS"):
            with suppress(ValueError):
                for word in shlex.split(text):
                    variable, _, value = word.lstrip("-").removeprefix("var=").partition("=")
                    yield from _readings(variable, value)


def _readings(name: str, text: str) -> Iterator[tuple[str, Any]]:
    """The engine takes the text as it is or as HCL, by the variable's type."""
    yield name, text
    if text.lstrip().startswith(("{", "[")):
        yield name, literals_in(f"value = {text}").get("value")
