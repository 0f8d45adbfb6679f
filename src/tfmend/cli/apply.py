"""tfmend apply"""

import os
import shlex
from contextlib import suppress
from functools import partial
from typing import Annotated

import typer

from tfmend.cli import options
from tfmend.cli.output import tell
from tfmend.errors import TfmendError
from tfmend.workflows.apply_arguments import EngineArguments, sort_arguments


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
    from tfmend.workflows import apply as workflow

    # The engine would give these to a plain apply's planning too, so they are sorted like the rest.
    inherited = shlex.split(os.environ.pop("TF_CLI_ARGS_apply", ""))
    arguments = sort_arguments([*inherited, *context.args])
    if not arguments.values.keys().isdisjoint(("h", "help")):
        typer.echo(context.get_help())
        raise typer.Exit
    request = workflow.Request(arguments, engine, options.addresses(include), options.addresses(forgive), taint)
    raise typer.Exit(workflow.apply(request, tell, partial(_ask, arguments)))


def _ask(arguments: EngineArguments, workspace: str) -> bool:
    if arguments.is_on("json") or ("input" in arguments.values and not arguments.is_on("input")):
        problem = "it cannot ask for approval with -json or -input=false"
        raise TfmendError("apply", problem, "Pass -auto-approve, or a saved plan.")
    wish = "really want to destroy all resources" if arguments.is_on("destroy") else "want to perform these actions"
    where = "" if workspace == "default" else f' in workspace "{workspace}"'
    answer = ""
    with suppress(EOFError, KeyboardInterrupt):
        answer = input(
            f"\nDo you {wish}{where}?\n  Only 'yes' will be accepted to approve.\n\n  Enter a value: "
        ).strip()
    print("" if answer == "yes" else "\nApply cancelled.")
    return answer == "yes"
