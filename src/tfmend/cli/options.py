"""The flags that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from tfmend.address import Address, parse_address
from tfmend.text import printable

MUST_ACT = 3
"""The exit code for "a person must act"."""

_PANEL = "Evidence"

Folder = Annotated[
    Path | None,
    typer.Argument(metavar="[DIR]", help="Where the evidence is, and where a recovery runs.", show_default="."),
]
PlanFile = Annotated[
    str | None,
    typer.Option(
        "--plan", metavar="FILE", help="The saved plan that failed, or its show -json.", rich_help_panel=_PANEL
    ),
]
StateFile = Annotated[
    str | None,
    typer.Option(
        "--state", metavar="FILE", help="The state as it is now, raw or show -json. - is stdin.", rich_help_panel=_PANEL
    ),
]
LogFiles = Annotated[
    list[str] | None,
    typer.Option(
        "--log", metavar="FILE", help="Output of plan or apply. Repeat it, oldest first.", rich_help_panel=_PANEL
    ),
]
ConfigFolder = Annotated[
    Path | None,
    typer.Option(
        "--config", metavar="DIR", help="The root module. A saved plan has its own copy.", rich_help_panel=_PANEL
    ),
]
NextPlanFile = Annotated[
    str | None,
    typer.Option(
        "--next-plan",
        metavar="FILE",
        help="A plain plan made after the failure. It settles at_risk.",
        rich_help_panel=_PANEL,
    ),
]
EngineName = Annotated[
    str | None,
    typer.Option(
        "--engine",
        metavar="NAME",
        envvar="TFMEND_ENGINE",
        help="terraform, tofu, terragrunt or a path.",
        show_default="from the evidence",
        rich_help_panel=_PANEL,
    ),
]
UnitName = Annotated[
    str | None,
    typer.Option(
        "--unit",
        metavar="NAME",
        help="The Terragrunt unit or Atlantis project, in a log with several.",
        rich_help_panel=_PANEL,
    ),
]

Included = Annotated[
    list[str] | None,
    typer.Option("--include", metavar="ADDRESS", help="Replace this instance too, such as an unknown one. Repeatable."),
]
Excluded = Annotated[
    list[str] | None, typer.Option("--exclude", metavar="ADDRESS", help="Leave this owed instance out. Repeatable.")
]
Allowed = Annotated[
    list[str] | None,
    typer.Option("--allow", metavar="ADDRESS", help="Accept that the new plan destroys or replaces this. Repeatable."),
]


def addresses(texts: Sequence[str] | None) -> tuple[Address, ...]:
    found = []
    for text in texts or ():
        try:
            found.append(parse_address(text))
        except ValueError:
            hint = """A string key needs its quotes, so quote the whole address: 'aws_instance.web["blue"]'."""
            raise typer.BadParameter(f"{printable(text)} is not the address of an instance. {hint}") from None
    return tuple(found)
