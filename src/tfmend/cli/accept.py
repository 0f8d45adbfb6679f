"""tfmend accept"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from tfmend.cli import options
from tfmend.cli.output import tell
from tfmend.report.progress import progress
from tfmend.sources.selection import Selection


@options.with_evidence
def accept(
    selection: Selection,
    more: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ADDRESS]...", help="What is fine as it is.", show_default="all that is in doubt"),
    ] = None,
) -> None:
    """End a doubt: say that an object, or the present state, is fine as it is.

    With no ADDRESS it accepts what is unknown or could not be checked, and nothing that is lost. It changes no
    object, and takes the address out of the note in the state. What it accepts is reported again only after its
    trigger's next change.

    Example: tfmend accept aws_api_gateway_deployment.orders

    Example: tfmend accept
    """
    from tfmend.report.past import accepted
    from tfmend.workflows.accept import accept as accept_in

    texts = list(more or ())
    if isinstance(first := selection.folder, Path) and not first.is_dir():
        selection, texts = replace(selection, folder=None), [str(first), *texts]
    with progress() as at:
        tell(accepted(*accept_in(selection, options.addresses(texts), tell, at)))
