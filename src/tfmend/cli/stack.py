"""The command `tfmend stack`, for CloudFormation. The work is in tfmend.stack."""

from typing import TYPE_CHECKING, Annotated

import typer

from tfmend.cli.output import emit
from tfmend.errors import TfmendError, to_install
from tfmend.report.formats import TextOrJson
from tfmend.system.files import label, read_bytes

if TYPE_CHECKING:
    from tfmend.stack.events import StackEvents


def stack(
    events: Annotated[
        str,
        typer.Argument(
            metavar="EVENTS", help="A file of events from the AWS CLI, the console, CDK, SAM or Serverless. - is stdin."
        ),
    ],
    output: Annotated[TextOrJson, typer.Option("--format", help="How to print the report.")] = TextOrJson.TEXT,
    stack_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="The stack, if the events do not show it or mix several.")
    ] = None,
    live: Annotated[bool, typer.Option("--live", help="Ask AWS: EVENTS is then the stack's name or id.")] = False,
) -> None:
    """Read a stuck CloudFormation stack's events.

    Shows the first real failure, what was left behind, and the commands that the status allows. Changes nothing.

    Example: aws cloudformation describe-stack-events --stack-name web --output json | tfmend stack -
    """
    from tfmend.stack import diagnose, read_history, render_json, render_text, steps_for

    if live and stack_name:
        raise typer.BadParameter("with --live, give the stack as EVENTS", param_hint="--stack-name")
    diagnosis = diagnose(_fetch(events) if live else read_history(read_bytes(events), label(events), stack_name))
    render = render_json if output is TextOrJson.JSON else render_text
    emit(render(diagnosis, steps_for(diagnosis)))


def _fetch(name: str) -> "StackEvents":
    try:
        from tfmend.stack.live import fetch_history
    except ImportError:
        raise TfmendError("--live", "it needs the AWS SDK, which is not installed", to_install("s3")) from None
    return fetch_history(name)
