"""Secrets that only the folder, the flags and the environment reveal."""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tfmend.diagnosis.secrets.names import could_be_secret, is_secret_name
from tfmend.diagnosis.secrets.variables import marked_variables, variable_secrets
from tfmend.evidence.config.modules import Config
from tfmend.evidence.values import leaves
from tfmend.lazy import pattern
from tfmend.sources.variables import in_environment, in_files, in_flags

SHORTEST_GIVEN = 6
"""A shorter value that nothing marks as secret, such as "1" or "prod", would blank out ordinary words."""
SHORTEST_INHERITED = 8
_DESCRIBES_THE_MACHINE = pattern(
    r"\w*PATH|LANG\w*|LC_\w+|TERM\w*|USER|LOGNAME|HOSTNAME|\w*_(?:REGION|PROFILE|WORKSPACE|ENGINE)|TF_CLI_ARGS\w*"
    r"|GITHUB_(?:ACTION|ACTOR|EVENT_NAME|JOB|\w*REF\w*|REPOSITORY\w*|WORKFLOW)|CI_(?:PROJECT|JOB|COMMIT_REF)_(?:NAME|SLUG)"
)


def local_secrets(root: Path, config: Config | None, flags: Sequence[str]) -> tuple[Any, ...]:
    """Every value that a secret variable is given, since nothing shows which of them the run used."""
    marked, files = marked_variables(config), (*root.glob("*.tfvars"), *root.glob("*.tfvars.json"))
    assigned = [*in_files(files), *in_environment(os.environ), *in_flags((*_inherited(), *flags), root)]
    # Providers and backends take their credentials from the environment.
    named = (value for name, value in os.environ.items() if name != "PWD" and is_secret_name(name))
    credentials = filter(could_be_secret, named)
    return (*(each for name, value in assigned for each in variable_secrets(name, value, marked)), *credentials)


def given_values(root: Path, flags: Sequence[str]) -> tuple[str, ...]:
    """The values of every -var, named file and environment variable. A name does not show what is a secret."""
    found = (leaf for _, value in in_flags((*_inherited(), *flags), root) for _, leaf in leaves(value))
    inherited = (value for name, value in os.environ.items() if not _DESCRIBES_THE_MACHINE.fullmatch(name))
    return (
        *(value for value in found if could_be_secret(value, SHORTEST_GIVEN)),
        *(value for value in inherited if could_be_secret(value, SHORTEST_INHERITED) and not os.path.lexists(value)),
    )


def _inherited() -> list[str]:
    words: list[str] = []
    for name, text in os.environ.items():
        with suppress(ValueError):
            words += shlex.split(text) if name.startswith("TF_CLI_ARGS") else ()
    return words
