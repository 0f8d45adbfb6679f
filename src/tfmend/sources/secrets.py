"""Secrets that only the folder and the environment reveal."""

import os
from pathlib import Path
from typing import Any

from tfmend.evidence.config.modules import Config


def local_secrets(root: Path, config: Config | None) -> tuple[Any, ...]:
    names = [f"TF_VAR_{name}" for name, _ in config.sensitive_variables()] if config else []
    return tuple(os.environ[name] for name in names if name in os.environ)
