"""tfmend apply"""

import os
import shlex
from typing import Annotated

import typer

from tfmend.cli import options
from tfmend.cli.guard.arguments import sort_arguments


def apply(
    context: typer.Context,
    taint: Annotated[bool, typer.Option("--taint", help="After the run, write what is owed into the state.")] = False,
    include: options.Included = None,
    forgive: Annotated[
        list[str] | None, typer.Option(metavar="ADDRESS", help="Drop this instance's debt for good. Repeatable.")
    ] = None,
    engine: options.EngineName = None,
) -> None:
    """Apply, so that no replacement can be lost. A drop-in for terraform apply and tofu apply.

    Takes the engine's own arguments, or a saved plan. It keeps the plan and the log under .tfmend/ until nothing is
    owed, and the next run adds the -replace flags that a failure left owing. Exits with the engine's code.

    Example: tfmend apply -var-file=prod.tfvars

    Example: tfmend apply --taint tfplan
    """
    from tfmend.cli.guard.run import GuardedApply

    # The engine would give these to a plain apply's planning too, so they are sorted like the rest.
    inherited = shlex.split(os.environ.pop("TF_CLI_ARGS_apply", ""))
    arguments = sort_arguments([*inherited, *context.args])
    if not arguments.values.keys().isdisjoint(("h", "help")):
        typer.echo(context.get_help())
        raise typer.Exit
    run = GuardedApply(arguments, engine, options.addresses(include), options.addresses(forgive), taint)
    raise typer.Exit(run.apply())
