"""tfmend apply and tfmend plan"""

import os
from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated, Any, NamedTuple

import typer
from typer.core import TyperCommand

from tfmend.cli import applying, options
from tfmend.cli.output import tell

_HISTORY = typer.Option("--history", help="Do not read the backend's past versions of the state.")


class _Off(StrEnum):
    NONE = "none"


class StandIn(NamedTuple):
    program: str
    chdir: str | None


class WithEngineArguments(TyperCommand):
    """Takes out tfmend's own options, and leaves every other word exactly as it was given."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        takes_value = {name: not getattr(each, "is_flag", False) for each in self.params for name in each.opts}
        own, others, remaining = [], [], iter(args)
        for word in remaining:
            name, equals, _ = word.partition("=")
            if word in ("-h", "-help", "--help"):
                own.append("--help")
            elif name in takes_value and name.startswith("--"):
                own.append(word)
                if takes_value[name] and not equals and (value := next(remaining, None)) is not None:
                    own.append(value)
            else:
                others.append(word)
        ctx.meta["engine_arguments"] = others
        return super().parse_args(ctx, own)


def apply(
    context: typer.Context,
    taint: Annotated[
        bool, typer.Option("--taint", envvar="TFMEND_TAINT", help="After the run, write what is owed into the state.")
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
        list[str] | None, typer.Option(metavar="ADDRESS", help="Drop this instance's debt for good. Repeatable.")
    ] = None,
    engine: options.EngineName = None,
    history: Annotated[_Off | None, _HISTORY] = None,
) -> None:
    """Apply, so that no replacement can be lost. A drop-in for terraform apply and tofu apply.

    Takes the engine's own arguments, or a saved plan. It keeps the plan and the log under .tfmend/ until nothing is
    owed, and the next run adds the -replace flags that a failure left owing. Exits with the engine's code.

    Example: tfmend apply -var-file=prod.tfvars

    Example: tfmend apply --taint tfplan
    """
    _run(context, "apply", engine, history, include, forgive, taint, invoke_lost, (retry, retry_on, retry_wait), rewind)


def plan(
    context: typer.Context,
    include: options.Included = None,
    forgive: Annotated[
        list[str] | None,
        typer.Option(metavar="ADDRESS", help="Leave this debt out, for `apply --forgive`. Repeatable."),
    ] = None,
    engine: options.EngineName = None,
    history: Annotated[_Off | None, _HISTORY] = None,
) -> None:
    """Plan, with the replacements that a failed `tfmend apply` left owing. A drop-in for terraform plan and tofu plan.

    Takes the engine's own arguments, and exits with its code.

    Example: tfmend plan -out=tfplan
    """
    _run(context, "plan", engine, history, include, forgive)


def _run(
    context: typer.Context,
    command: str,
    program: str | None,
    history: _Off | None,
    include: Sequence[str] | None,
    forgive: Sequence[str] | None,
    taint: bool = False,
    invoke_lost: bool = False,
    retry: tuple[int, list[str] | None, float] = (0, None, 0),
    rewind: bool = False,
) -> None:
    from tfmend.cli.engine_questions import AtThePrompt
    from tfmend.guard.dispatch import run_command
    from tfmend.guard.recall import Request
    from tfmend.system.arguments import Subcommand, with_chdir_apart

    words, stand_in = context.meta["engine_arguments"], context.find_object(StandIn)
    if history:
        os.environ["TFMEND_HISTORY"] = history  # which also reaches a stand-in below Terragrunt
    if stand_in:
        program, chdir = stand_in
        # From the `tfmend apply` that started Terragrunt.
        include = [*(include or ()), *os.environ.pop("TFMEND_INCLUDE", "").splitlines()]
        forgive = [*(forgive or ()), *os.environ.pop("TFMEND_FORGIVE", "").splitlines()]
    else:
        chdir, words = with_chdir_apart(words)
    addresses = options.addresses(include), options.addresses(forgive)
    request = Request(
        Subcommand(command), words, chdir, program, *addresses, taint, invoke_lost, applying.retries(*retry), rewind
    )
    applying.exit_with(lambda: run_command(request, tell, AtThePrompt(), as_stand_in=stand_in is not None))
