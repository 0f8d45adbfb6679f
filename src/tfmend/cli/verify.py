"""tfmend verify"""

from typing import Annotated

import typer

from tfmend.cli import options
from tfmend.cli.output import emit, show
from tfmend.errors import MUST_ACT
from tfmend.report.formats import TextOrJson
from tfmend.sources.selection import Selection


@options.with_evidence
def verify(
    recovery_plan: Annotated[str, typer.Argument(metavar="RECOVERY_PLAN", help="The new plan, or its show -json.")],
    selection: Selection,
    output: Annotated[TextOrJson, typer.Option("--format", help="How to print the result.")] = TextOrJson.TEXT,
    include: options.Included = None,
    exclude: options.Excluded = None,
    allow: options.Allowed = None,
    strict: Annotated[bool, typer.Option("--strict", help="Refuse all that is not within the failed plan.")] = False,
    new_variables: Annotated[
        bool, typer.Option("--new-variables", help="Accept other variable values than the failed plan's.")
    ] = False,
    live: Annotated[
        bool, typer.Option("--live", help="Use the state that the engine uses, and never a copy in the folder.")
    ] = False,
) -> None:
    """Check a new plan before it is applied.

    Exits 3 if it leaves out an owed replacement, repeats one, destroys something unexplained, or was made with other
    variables, another workspace or another state. It names any other change that the failed plan did not hold.

    Example: tfmend verify recovery.tfplan --plan tfplan --log apply.log
    """
    from tfmend.report.text import footer
    from tfmend.report.verification import doubts_of, json_verification, verification_lines
    from tfmend.workflows.verify import verify_plan

    choices = options.decisions(include, exclude, allow)
    incident, result = verify_plan(recovery_plan, selection, choices, strict, new_variables, live)
    doubts = doubts_of(incident.findings, choices)
    if output is TextOrJson.JSON:
        emit(json_verification(result, doubts))
    else:
        show([*verification_lines(result.plan.source, result, doubts), *footer(incident.report())])
    if result.objections:
        raise typer.Exit(MUST_ACT)
