"""The command `tfmend wizard`. Its questions are in dialogue.py."""

import sys

import typer

from tfmend.cli import options
from tfmend.errors import UsageError
from tfmend.system.root.selection import Selection


@options.with_evidence
def wizard(selection: Selection) -> None:
    """Recover step by step. Nothing changes without a yes.

    For a script to read first, or to taint in place of -replace, use `tfmend commands`.

    Example: tfmend wizard

    Example: tfmend wizard infra --plan infra/tfplan --log ci.log
    """
    if not on_terminal():
        raise UsageError("the wizard needs a terminal. In a script or a pipeline, use `tfmend commands`.")
    from tfmend.cli.wizard.dialogue import run_wizard

    raise typer.Exit(run_wizard(selection))


def on_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()
