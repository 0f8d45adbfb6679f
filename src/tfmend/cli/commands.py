"""tfmend commands"""

from dataclasses import replace
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from tfmend.cli import options
from tfmend.cli.output import emit, tell
from tfmend.recovery.choices import Shell, Strategy
from tfmend.report.formats import CommandsFormat
from tfmend.report.progress import progress
from tfmend.sources.selection import Selection


class WithPlanArguments(TyperCommand):
    """Keeps what follows `--` apart, so that it is never taken for DIR."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        if any(each.startswith("-var") for each in args[:split]):
            raise typer.BadParameter(
                f"Arguments for plan go after --, as in: tfmend {self.name} -- -var-file=prod.tfvars"
            )
        ctx.meta["plan_arguments"] = tuple(args[split + 1 :])
        return super().parse_args(ctx, args[:split])


@options.with_evidence
def commands(
    context: typer.Context,
    selection: Selection,
    strategy: Annotated[Strategy, typer.Option(help="Plan with -replace, or taint first.")] = Strategy.REPLACE,
    shell: Annotated[Shell, typer.Option(help="The script's language.")] = Shell.SH,
    output: Annotated[CommandsFormat, typer.Option("--format", help="What to print.")] = CommandsFormat.SCRIPT,
    apply: Annotated[bool, typer.Option("--apply", help="Add the apply to the script.")] = False,
    include: options.Included = None,
    exclude: options.Excluded = None,
    allow: options.Allowed = None,
    handled: options.Handled = None,
) -> None:
    """Print the recovery as a script. Reasons go to stderr.

    The script plans into recovery.tfplan and verifies that. It is safe to run late, or twice. Arguments after
    -- go to plan.

    Example: tfmend commands --apply -- -var-file=prod.tfvars | sh

    Example: tfmend commands --format addresses --plan tfplan --log apply.log
    """
    from tfmend.report.text import beside_commands
    from tfmend.workflows.commands import commands_for
    from tfmend.workflows.incident import load
    from tfmend.workflows.place import with_variables_of

    if output is CommandsFormat.ATLANTIS and strategy is Strategy.TAINT:
        raise typer.BadParameter("Atlantis has no taint comment. Use --strategy replace.")
    decided = options.decisions(include, exclude, allow, handled, context.meta["plan_arguments"])
    choices = replace(decided, strategy=strategy, shell=shell, apply=apply)
    with progress() as at:
        incident = load(with_variables_of(selection, choices.plan_arguments), at=at)
    report, text = commands_for(incident, choices, output, tell)
    tell(beside_commands(report))
    if text is None:
        raise typer.Exit(1)
    emit(text)
