"""Runs `tfmend analyze` in this process, which spares each call the imports."""

import json
import traceback
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

from typer.testing import CliRunner

from tfmend.cli.main import app
from tfmend.errors import TfmendError


@dataclass(frozen=True)
class Analysis:
    output: str
    report: dict | None = None  # None after exit 1
    crash: str | None = None


def analyze(folder: Path, engine: str) -> Analysis:
    with chdir(folder):
        result = CliRunner().invoke(
            app, ["analyze", "--format", "json", "--engine", engine], env={"CHECKPOINT_DISABLE": "1"}
        )
    error = result.exception
    if error is None:
        return Analysis(result.output, json.loads(result.stdout))
    if isinstance(error, TfmendError):
        return Analysis(f"{result.output}tfmend: {error}. {error.next_step}\n")
    if isinstance(error, SystemExit) and result.exit_code == 1:
        return Analysis(result.output)
    return Analysis(result.output, crash="".join(traceback.format_exception(error)))
