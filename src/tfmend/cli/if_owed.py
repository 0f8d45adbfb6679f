"""tfmend if-owed"""

from typing import Annotated

import typer

from tfmend.cli import options
from tfmend.cli.output import tell
from tfmend.sources.selection import Selection


@options.with_evidence
def if_owed(
    context: typer.Context,
    selection: Selection,
    as_of: Annotated[
        int | None, typer.Option(metavar="SERIAL", help="The state's serial when the command was worked out.")
    ] = None,
    include: options.Included = None,
    exclude: options.Excluded = None,
    allow: options.Allowed = None,
    handled: options.Handled = None,
) -> None:
    """Run one step of a recovery, as far as the live state still needs it. Scripts call this.

    The engine's command goes after --. A plan or an apply with nothing left to do exits 4.

    Example: tfmend if-owed --plan tfplan --log apply.log -- terraform taint aws_instance.web
    """
    from tfmend.workflows.if_owed import run_if_owed

    choices = options.decisions(include, exclude, allow, handled)
    raise typer.Exit(run_if_owed(context.meta["plan_arguments"], selection, choices, as_of, tell))
