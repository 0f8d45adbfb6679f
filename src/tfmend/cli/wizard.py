"""tfmend wizard"""

import sys

import typer

from tfmend.cli import options
from tfmend.sources.selection import Selection


def wizard(
    folder: options.Folder = None,
    plan: options.PlanFile = None,
    state: options.StateFile = None,
    log: options.LogFiles = None,
    config: options.ConfigFolder = None,
    next_plan: options.NextPlanFile = None,
    engine: options.EngineName = None,
    unit: options.UnitName = None,
) -> None:
    """Recover step by step. Nothing changes without a yes.

    Example: tfmend wizard

    Example: tfmend wizard infra --plan infra/tfplan --log ci.log
    """
    if not on_terminal():
        print("tfmend: the wizard needs a terminal. In a script or a pipeline, use `tfmend commands`.", file=sys.stderr)
        raise typer.Exit(2)
    from tfmend.cli.guide.dialogue import guide

    raise typer.Exit(guide(Selection(folder, plan, state, log, config, next_plan, engine, unit)))


def on_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()
