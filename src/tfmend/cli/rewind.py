"""tfmend rewind"""

from dataclasses import replace
from typing import Annotated

import typer

from tfmend.cli import options
from tfmend.cli.output import tell
from tfmend.sources.selection import Selection


@options.with_evidence
def rewind(
    context: typer.Context,
    selection: Selection,
    include: Annotated[
        list[str] | None,
        typer.Option(metavar="ADDRESS", help="Rewind this update too, though it is unknown. Repeatable."),
    ] = None,
    exclude: options.Excluded = None,
    handled: options.Handled = None,
) -> None:
    """Put the old values of a failed update back in state, so that the next plan makes it again.

    It does not ask, and is safe to run late or twice. A plan first shows whether it is needed, and arguments after --
    go to that. Exits 3 if an update is left to be made by hand.

    Example: tfmend rewind --plan tfplan --log apply.log
    """
    from tfmend.workflows.rewind import rewind_updates

    choices = options.decisions(None, exclude, None, handled, context.meta["plan_arguments"])
    raise typer.Exit(rewind_updates(selection, replace(choices, include_updates=options.addresses(include)), tell))
