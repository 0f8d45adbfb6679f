"""The commands that carry out a recovery, and those that its script calls. The work is in tfmend.recover.

`resume` finishes a failed apply, and `commands` prints a script to do so. `rewind`, `verify`, `if-owed` and `applied`
are single steps.
"""

from dataclasses import replace
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from tfmend.cli import applying, options
from tfmend.cli.output import emit, show, tell
from tfmend.errors import MUST_ACT
from tfmend.recover.planning.choices import Shell, Strategy
from tfmend.report.formats import CommandsFormat, TextOrJson
from tfmend.report.lines import Line, aside
from tfmend.report.spinner import progress
from tfmend.system.root.selection import Selection
from tfmend.text import plural


class WithPlanArguments(TyperCommand):
    """A command that keeps the words after `--` for the engine, so that typer never takes one of them for DIR."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        if any(word.startswith("-var") for word in args[:split]):
            raise typer.BadParameter(
                f"Arguments for plan go after --, as in: tfmend {self.name} -- -var-file=prod.tfvars"
            )
        ctx.meta["plan_arguments"] = tuple(args[split + 1 :])
        return super().parse_args(ctx, args[:split])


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
    unlock: Annotated[
        str, typer.Option(metavar="ID", help="Release this lock, which a dead run holds. resume prints the id.")
    ] = "",
    adopt: Annotated[
        str, typer.Option(metavar="CODE", help="Import the objects that resume listed with this code.")
    ] = "",
) -> None:
    """Finish the plan that failed, with what it lost. Shows the new plan, and asks.

    With --plan it is safe at any time: it applies a plan that is not stale, finishes one that is known to have failed,
    and changes nothing after a finished one. Arguments after -- go to the engine, as in `-- -var-file=prod.tfvars`.
    Exits 0 when nothing is left, 3 when a person must act, and 1 when a plan or an apply fails.

    Example: tfmend resume

    Example: tfmend resume --plan tfplan --auto-approve --retry 2
    """
    from tfmend.cli.engine_questions import AtThePrompt
    from tfmend.recover.resume import resume as resume_in

    choices = options.decisions(include, exclude, allow, handled, context.meta["plan_arguments"])
    choices = replace(choices, unlock=unlock, adopt=adopt)
    retries = applying.retries(retry, retry_on, retry_wait)
    unanswered = "tfmend: Nothing was applied. With no terminal to ask on, run this again with --auto-approve.\n"
    person = None if auto_approve else AtThePrompt(unanswered)
    applying.exit_with(lambda: resume_in(selection, choices, retries, person, tell))


@options.with_evidence
def commands(
    context: typer.Context,
    selection: Selection,
    strategy: Annotated[Strategy, typer.Option(help="Plan with -replace, or taint first.")] = Strategy.REPLACE,
    shell: Annotated[
        Shell | None, typer.Option(help="The script's language.", show_default="powershell on Windows, and else sh")
    ] = None,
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
    from tfmend.incident.command_line import with_variables_of
    from tfmend.incident.load import load
    from tfmend.recover.script import commands_for
    from tfmend.report.text import beside_the_script

    if output is CommandsFormat.ATLANTIS and strategy is Strategy.TAINT:
        raise typer.BadParameter("Atlantis has no taint comment. Use --strategy replace.")
    decided = options.decisions(include, exclude, allow, handled, context.meta["plan_arguments"])
    choices = replace(decided, strategy=strategy, shell=shell or Shell.here(), apply=apply)
    with progress() as at:
        incident = load(with_variables_of(selection, choices.plan_arguments), at=at)
    report, text = commands_for(incident, choices, output, tell)
    tell(beside_the_script(report))
    if text is None:
        raise typer.Exit(1)
    emit(text)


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
    from tfmend.recover.rewind_and_taint import rewind_updates

    choices = options.decisions(None, exclude, None, handled, context.meta["plan_arguments"])
    raise typer.Exit(rewind_updates(selection, replace(choices, include_updates=options.addresses(include)), tell))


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

    Exits 3 if it leaves out a lost replacement, repeats one, destroys something unexplained, or was made with other
    variables, another workspace or another state. It names any other change that the failed plan did not hold.

    Example: tfmend verify recovery.tfplan --plan tfplan --log apply.log
    """
    from tfmend.recover.by_hand import verify_plan
    from tfmend.report.text import footer
    from tfmend.report.verification import json_verification, verification_lines, warnings_of

    choices = options.decisions(include, exclude, allow)
    incident, result = verify_plan(recovery_plan, selection, choices, strict, new_variables, live)
    warnings = warnings_of(incident.findings, choices)
    if output is TextOrJson.JSON:
        emit(json_verification(result, warnings))
    else:
        show([*verification_lines(result.plan.source, result, warnings), Line(), *footer(incident.report())])
    if result.problems:
        raise typer.Exit(MUST_ACT)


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
    from tfmend.recover.script_line import run_script_line

    choices = options.decisions(include, exclude, allow, handled)
    raise typer.Exit(run_script_line(context.meta["plan_arguments"], selection, choices, as_of, tell))


def applied(
    saved_plan: Annotated[str, typer.Argument(metavar="PLAN", help="The plan that was applied.")],
    engine: options.EngineName = None,
) -> None:
    """Record that a plan was applied to the end without tfmend.

    An instance whose id never changes leaves no trace in state, so without this it could be proposed again. Run it in
    the root module's folder, and only after the apply has succeeded.

    Example: terraform apply recovery.tfplan && tfmend applied recovery.tfplan
    """
    from tfmend.recover.by_hand import record_applied

    count, store_path = record_applied(saved_plan, engine)
    tell([aside(f"Recorded {plural(count, 'new object')} in {store_path}.")])
