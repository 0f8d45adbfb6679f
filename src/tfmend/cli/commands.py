"""tfmend commands"""

from dataclasses import replace
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from tfmend.cli import options
from tfmend.errors import TfmendError
from tfmend.recovery.choices import Blocker, Choices, Shell, Strategy
from tfmend.sources.selection import Selection
from tfmend.text import some_of

if TYPE_CHECKING:
    from tfmend.report.model import Report


class Format(StrEnum):
    SCRIPT = "script"
    ADDRESSES = "addresses"
    JSON = "json"
    ATLANTIS = "atlantis"


class WithPlanArguments(TyperCommand):
    """Keeps what follows `--` apart, so that it is never taken for DIR."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        if any(each.startswith("-var") for each in args[:split]):
            raise typer.BadParameter("Arguments for plan go after --, as in: tfmend commands -- -var-file=prod.tfvars")
        ctx.meta["plan_arguments"] = tuple(args[split + 1 :])
        return super().parse_args(ctx, args[:split])


def commands(
    context: typer.Context,
    folder: options.Folder = None,
    strategy: Annotated[Strategy, typer.Option(help="Plan with -replace, or taint first.")] = Strategy.REPLACE,
    shell: Annotated[Shell, typer.Option(help="The script's language.")] = Shell.SH,
    output: Annotated[Format, typer.Option("--format", help="What to print.")] = Format.SCRIPT,
    apply: Annotated[bool, typer.Option("--apply", help="Add the apply to the script.")] = False,
    include: options.Included = None,
    exclude: options.Excluded = None,
    allow: options.Allowed = None,
    handled: Annotated[
        list[Blocker] | None, typer.Option(help="A leftover that you have dealt with. Repeatable.")
    ] = None,
    plan: options.PlanFile = None,
    state: options.StateFile = None,
    log: options.LogFiles = None,
    config: options.ConfigFolder = None,
    next_plan: options.NextPlanFile = None,
    engine: options.EngineName = None,
    unit: options.UnitName = None,
) -> None:
    """Print the recovery as a script. Reasons go to stderr.

    The script plans into recovery.tfplan and verifies that. Arguments after -- go to plan.

    Example: tfmend commands --apply -- -var-file=prod.tfvars | sh

    Example: tfmend commands --format addresses --plan tfplan --log apply.log
    """
    from tfmend.recovery.steps import TOO_LONG
    from tfmend.sources.files import is_stream, label
    from tfmend.workflows.incident import load

    if output is Format.ATLANTIS and strategy is Strategy.TAINT:
        raise typer.BadParameter("Atlantis has no taint comment. Use --strategy replace.")
    decided = map(options.addresses, (include, exclude, allow))
    choices = Choices(
        strategy,
        shell,
        apply,
        next(decided),
        next(decided),
        next(decided),
        frozenset(handled or ()),
        context.meta["plan_arguments"],
    )
    incident = load(Selection(folder, plan, state, log, config, next_plan, engine, unit))
    report = incident.report(choices)
    if report.recovery.overflows and output in (Format.SCRIPT, Format.ATLANTIS):
        raise TfmendError(
            f"{len(report.recovery.replace):,} replacements", "there are too many for one plan command", TOO_LONG
        )
    piped = next((name for name in (plan, *(log or ())) if name and is_stream(name)), None)
    if piped and output is Format.SCRIPT and report.recovery.replace:
        problem = "it is a pipe, and the script's check must read it again"
        raise TfmendError(label(piped), problem, "Save it to a file first.")
    _explain(report, choices, incident.evidence.last_plan is not None)
    if report.findings.unchecked and not report.recovery.replace:
        raise typer.Exit(1)  # an empty script would read as "all clear"
    if text := _render(report, choices, output):
        print(text.removesuffix("\n"))


def _render(report: "Report", choices: Choices, output: Format) -> str:
    from tfmend.report.document import json_commands
    from tfmend.report.script import atlantis_comment, script
    from tfmend.sources.repository import path_in_repository

    recovery = report.recovery
    match output:
        case Format.SCRIPT:
            return script(recovery, choices.shell, str(recovery.place.folder.absolute()))
        case Format.ADDRESSES:
            return "\n".join(map(str, recovery.replace))
        case Format.JSON:
            return json_commands(
                replace(
                    recovery,
                    steps=tuple(step for step in recovery.steps if choices.apply or not step.needs_apply),
                )
            )
        case Format.ATLANTIS:
            serial = ("-parallelism=1",) if report.engine.has_replace_race else ()
            extra = (*choices.plan_arguments, *serial)
            return (
                atlantis_comment(recovery, path_in_repository(recovery.place.folder), extra) if recovery.replace else ""
            )


def _explain(report: "Report", choices: Choices, has_saved_plan: bool) -> None:
    from tfmend.recovery.model import Role
    from tfmend.report.terminal import prose, show
    from tfmend.report.text import diagnosis, footer, steps
    from tfmend.verdicts.findings import Verdict

    recovery = report.recovery
    lines = [*diagnosis(report), *steps(recovery, [step for step in recovery.steps if step.role is Role.LEFTOVER])]
    if unknown := [
        each.address for each in report.findings.having(Verdict.UNKNOWN) if each.address not in recovery.replace
    ]:
        lines.append(prose(f"Left out as unknown: {some_of(unknown)}. --include ADDRESS adds one."))
    if recovery.replace and recovery.variables and not choices.plan_arguments:
        lines.append(prose(f"The failed plan had values for {some_of(recovery.variables, 20)}. Put any -var after --."))
    elif recovery.replace and not has_saved_plan and not choices.plan_arguments:
        lines.append(prose("A log does not show variables. Put any -var or -var-file of the failed run after --."))
    show([*lines, *footer(report)], stderr=True)
