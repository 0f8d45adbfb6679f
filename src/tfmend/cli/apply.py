"""The commands `tfmend apply` and `tfmend plan`. The work is in tfmend.guard."""

import os
from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated, Any, NamedTuple

import typer
from typer.core import TyperCommand

from tfmend.cli import applying, options
from tfmend.cli.output import tell

_HISTORY = typer.Option("--history", help="Do not read the backend's past versions of the state.")


class _HistoryOff(StrEnum):
    """The only value that --history takes in these two commands."""

    NONE = "none"


class StandIn(NamedTuple):
    """Says that the command came through `tfmend-terraform` or `tfmend-tofu`, and with which engine and -chdir."""

    program: str
    chdir: str | None


class WithEngineArguments(TyperCommand):
    """A command that parses only tfmend's own options. Every other word is kept for the engine, exactly as given."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        takes_value = {name: not getattr(option, "is_flag", False) for option in self.params for name in option.opts}
        for_tfmend, for_engine, remaining = [], [], iter(args)
        for word in remaining:
            name, equals, _ = word.partition("=")
            if word in ("-h", "-help", "--help"):
                for_tfmend.append("--help")
            elif name in takes_value and name.startswith("--"):
                for_tfmend.append(word)
                if takes_value[name] and not equals and (value := next(remaining, None)) is not None:
                    for_tfmend.append(value)
            else:
                for_engine.append(word)
        ctx.meta["engine_arguments"] = for_engine
        return super().parse_args(ctx, for_tfmend)


def apply(
    context: typer.Context,
    taint: Annotated[
        bool,
        typer.Option("--taint", envvar="TFMEND_TAINT", help="After the run, taint what is lost, for any plan to see."),
    ] = False,
    rewind: Annotated[
        bool,
        typer.Option("--rewind", envvar="TFMEND_REWIND", help="Put the old values of a failed update back in state."),
    ] = False,
    invoke_lost: Annotated[
        bool,
        typer.Option("--invoke-lost", envvar="TFMEND_INVOKE_LOST", help="After the apply, invoke the lost actions."),
    ] = False,
    retry: applying.Retry = 0,
    retry_on: applying.RetryOn = None,
    retry_wait: applying.RetryWait = applying.FIRST_PAUSE,
    include: options.Included = None,
    forgive: Annotated[
        list[str] | None,
        typer.Option(metavar="ADDRESS", help="Accept this instance as it is, and do not replace it. Repeatable."),
    ] = None,
    engine: options.EngineName = None,
    history: Annotated[_HistoryOff | None, _HISTORY] = None,
) -> None:
    """Apply, so that no replacement can be lost. A drop-in for terraform apply and tofu apply.

    Takes the engine's own arguments, or a saved plan. It saves the plan and the log under .tfmend/ until nothing is
    unfinished, and the next run adds a -replace flag for each lost replacement. Exits with the engine's code.

    Example: tfmend apply -var-file=prod.tfvars

    Example: tfmend apply --taint tfplan
    """
    _run(context, "apply", engine, history, include, forgive, taint, invoke_lost, (retry, retry_on, retry_wait), rewind)


def plan(
    context: typer.Context,
    include: options.Included = None,
    forgive: Annotated[
        list[str] | None,
        typer.Option(metavar="ADDRESS", help="Leave this replacement out, for `apply --forgive`. Repeatable."),
    ] = None,
    engine: options.EngineName = None,
    history: Annotated[_HistoryOff | None, _HISTORY] = None,
) -> None:
    """Plan, with the replacements that a failed `tfmend apply` lost. A drop-in for terraform plan and tofu plan.

    Takes the engine's own arguments, and exits with its code.

    Example: tfmend plan -out=tfplan
    """
    _run(context, "plan", engine, history, include, forgive)


def _run(
    context: typer.Context,
    command: str,
    program: str | None,
    history: _HistoryOff | None,
    include: Sequence[str] | None,
    to_accept: Sequence[str] | None,
    taint: bool = False,
    invoke_lost: bool = False,
    retry: tuple[int, list[str] | None, float] = (0, None, 0),
    rewind: bool = False,
) -> None:
    from tfmend.cli.engine_questions import AtThePrompt
    from tfmend.guard.dispatch import run_command
    from tfmend.guard.recall import Request
    from tfmend.system.arguments import Subcommand, split_chdir

    words, stand_in = context.meta["engine_arguments"], context.find_object(StandIn)
    if history:
        os.environ["TFMEND_HISTORY"] = history  # a stand-in that Terragrunt starts inherits this too
    if stand_in:
        program, chdir = stand_in
        # If tfmend started Terragrunt, which started this stand-in, these variables hold that tfmend's flags.
        include = [*(include or ()), *os.environ.pop("TFMEND_INCLUDE", "").splitlines()]
        to_accept = [*(to_accept or ()), *os.environ.pop("TFMEND_FORGIVE", "").splitlines()]
    else:
        chdir, words = split_chdir(words)
    addresses = options.addresses(include), options.addresses(to_accept)
    request = Request(
        Subcommand(command), words, chdir, program, *addresses, taint, invoke_lost, applying.retries(*retry), rewind
    )
    applying.exit_with(lambda: run_command(request, tell, AtThePrompt(), as_stand_in=stand_in is not None))
