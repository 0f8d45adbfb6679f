"""tfmend applied"""

from typing import Annotated

import typer

from tfmend.cli import options
from tfmend.cli.output import tell
from tfmend.report.lines import aside
from tfmend.text import plural


def applied(
    saved_plan: Annotated[str, typer.Argument(metavar="PLAN", help="The plan that was applied.")],
    engine: options.EngineName = None,
) -> None:
    """Record that a plan was applied to the end without tfmend.

    An instance whose id never changes leaves no trace in state, so without this it could be proposed again. Run it in
    the root module's folder, and only after the apply has succeeded.

    Example: terraform apply recovery.tfplan && tfmend applied recovery.tfplan
    """
    from tfmend.workflows.applied import record_applied

    count, where = record_applied(saved_plan, engine)
    tell([aside(f"Recorded {plural(count, 'new object')} in {where}.")])
