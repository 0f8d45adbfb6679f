"""tfmend stack"""

from typing import Annotated

import typer

from tfmend.cli.output import emit
from tfmend.report.formats import TextOrJson
from tfmend.sources.files import read_bytes


def stack(
    events: Annotated[
        str, typer.Argument(metavar="EVENTS", help="describe-stack-events JSON, or rows from the console. - is stdin.")
    ],
    output: Annotated[TextOrJson, typer.Option("--format", help="How to print the report.")] = TextOrJson.TEXT,
    stack_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="The stack, if the events do not show it or mix several.")
    ] = None,
) -> None:
    """Read a stuck CloudFormation stack's events.

    Shows the first real failure, what was left behind, and the commands that the status allows. Makes no AWS call.

    Example: aws cloudformation describe-stack-events --stack-name web --output json | tfmend stack -
    """
    from tfmend.stack import diagnose, read_history, render_json, render_text, steps_for

    diagnosis = diagnose(read_history(read_bytes(events), "stdin" if events == "-" else events, stack_name))
    render = render_json if output is TextOrJson.JSON else render_text
    emit(render(diagnosis, steps_for(diagnosis)))
