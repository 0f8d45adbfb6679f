"""tfmend resume"""

from typing import Annotated

import typer

from tfmend.cli import applying, options
from tfmend.cli.output import tell
from tfmend.sources.selection import Selection


@options.with_evidence
def resume(
    context: typer.Context,
    selection: Selection,
    auto_approve: Annotated[
        bool, typer.Option("--auto-approve", help="Do not ask, and apply only what is within the approved plan.")
    ] = False,
    retry: applying.Retry = 0,
    retry_on: applying.RetryOn = None,
    retry_wait: applying.RetryWait = applying.FIRST_PAUSE,
    allow: options.Allowed = None,
    include: options.Included = None,
    exclude: options.Excluded = None,
    handled: options.Handled = None,
) -> None:
    """Finish the plan that failed, with what it lost. Shows the new plan, and asks.

    With --plan it is safe at any time: it applies a fresh plan, finishes one that a note, a saved run or a log shows
    to have failed, and changes nothing after a finished one. Arguments after -- go to the engine. Exits 0 when nothing
    is left, 3 when a person must act, and 1 when a plan or an apply fails.

    Example: tfmend resume

    Example: tfmend resume --plan tfplan --auto-approve --retry 2
    """
    from tfmend.cli.person import AtThePrompt
    from tfmend.workflows.resume import resume as resume_in

    choices = options.decisions(include, exclude, allow, handled, context.meta["plan_arguments"])
    retries, person = applying.retries(retry, retry_on, retry_wait), None if auto_approve else AtThePrompt()
    applying.exit_with(lambda: resume_in(selection, choices, retries, person, tell))
