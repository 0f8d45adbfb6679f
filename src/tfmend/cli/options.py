"""The flags that several commands share."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from tfmend.read.address import ACTION, Address, parse_action, parse_address, parse_module
from tfmend.recover.planning.choices import Blocker, Choices
from tfmend.report.formats import ReportFormat
from tfmend.system.root.selection import NONE, Selection, TimeLimit
from tfmend.text import printable


def _evidence_option(flag: str, metavar: str, text: str, **more: Any) -> Any:
    """An option that --help lists under Evidence."""
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Evidence", **more)


Folder = Annotated[
    Path | None,
    typer.Argument(metavar="[DIR]", help="The root module, or a folder with its plan and log.", show_default="."),
]
EngineName = Annotated[
    str | None,
    _evidence_option(
        "--engine",
        "NAME",
        "terraform, tofu, terragrunt or a path.",
        envvar="TFMEND_ENGINE",
        show_default="from the evidence",
    ),
]
FormatOfReport = Annotated[ReportFormat, typer.Option("--format", help="How to print the report.")]
Verbose = Annotated[
    bool, typer.Option("--verbose", help="Add every change, the whole errors, the steps by hand and the files read.")
]
Recursive = Annotated[
    bool, typer.Option("--recursive", help="One report for every root module or Terragrunt unit below DIR.")
]
Strict = Annotated[bool, typer.Option("--strict", help="Exit 1 if part of the state's history was not checked.")]
Included = Annotated[
    list[str] | None,
    typer.Option("--include", metavar="ADDRESS", help="Replace this instance too, such as an unknown one. Repeatable."),
]
Excluded = Annotated[
    list[str] | None,
    typer.Option("--exclude", metavar="ADDRESS", help="Do not replace or rewind this instance. Repeatable."),
]
Allowed = Annotated[
    list[str] | None,
    typer.Option(
        "--allow",
        metavar="ADDRESS",
        help="Accept what the new plan does to this instance, resource, module or output.NAME. Repeatable.",
    ),
]
Handled = Annotated[
    list[Blocker] | None,
    typer.Option("--handled", help="Go past a step that stops the script, once you have done it. Repeatable."),
]

_DATES = ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%S%z"]
_EVIDENCE = {
    "plan": Annotated[str | None, _evidence_option("--plan", "FILE", "The saved plan that failed, or its show -json.")],
    "state": Annotated[
        str | None, _evidence_option("--state", "FILE", "The state as it is now, raw or show -json. - is stdin.")
    ],
    "logs": Annotated[
        list[str] | None, _evidence_option("--log", "FILE", "Output of plan or apply. Repeat it, oldest first.")
    ],
    "config": Annotated[
        Path | None, _evidence_option("--config", "DIR", "The root module. A saved plan has its own copy.")
    ],
    "next_plan": Annotated[
        str | None,
        _evidence_option(
            "--next-plan",
            "FILE|now",
            "A plain plan made after the failure, to decide what is at risk. With now, analyze and ci make it.",
        ),
    ],
    "engine": EngineName,
    "unit": Annotated[
        str | None,
        _evidence_option("--unit", "NAME", "The Terragrunt unit or Atlantis project, in a log with several."),
    ],
    "history": Annotated[
        str | None,
        _evidence_option(
            "--history",
            "PATH|backend|none",
            "The state's past versions: a folder of them, all that the backend keeps, or none.",
            show_default="the backend's, where they can decide an unknown",
        ),
    ],
    "since": Annotated[
        datetime | None,
        _evidence_option("--since", "DATE", "Search the history only for changes from this date on.", formats=_DATES),
    ],
}
_VARIABLES_HELP = (
    "For a backend, an encryption block or a module source that uses variables. Repeatable. A plan's own variables go "
    "after --."
)
_VARIABLES = {
    "var_file": Annotated[list[str] | None, _evidence_option("--var-file", "FILE", _VARIABLES_HELP)],
    "var": Annotated[list[str] | None, _evidence_option("--var", "NAME=VALUE", _VARIABLES_HELP)],
}


def with_evidence(command: Callable[..., None]) -> Callable[..., None]:
    """Decorate a command so that it takes DIR and the evidence flags: --plan, --state, --log and the rest.

    typer reads the flags from a function's signature. The wrapper's signature has those parameters in place of
    `selection`, and the wrapper gathers their values into the one Selection that the command gets.
    """

    @wraps(command)
    def wrapper(**given: Any) -> None:
        flags = [f"-{name.replace('_', '-')}={value}" for name in _VARIABLES for value in given.pop(name, None) or ()]
        evidence = {name: given.pop(name, None) for name in ("folder", *_EVIDENCE)}
        if evidence["history"] == NONE:
            evidence |= {"history": None, "time_limit": TimeLimit(is_allowed=False)}
        command(selection=Selection(**evidence, variables=flags), **given)

    def parameter(name: str, annotation: object) -> Parameter:
        return Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=None, annotation=annotation)

    declared = signature(command).parameters.values()
    parameters = [parameter("folder", Folder) if param.name == "selection" else param for param in declared]
    parameters += [parameter(name, annotation) for name, annotation in (_EVIDENCE | _VARIABLES).items()]
    wrapper.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {param.name: param.annotation for param in parameters}
    return wrapper


def decisions(
    include: Sequence[str] | None,
    exclude: Sequence[str] | None,
    allow: Sequence[str] | None,
    handled: Sequence[Blocker] | None = None,
    plan_arguments: tuple[str, ...] = (),
) -> Choices:
    """The values of --include, --exclude, --allow and --handled, and the arguments after `--`, as Choices."""
    included, excluded = addresses(include), addresses(exclude)
    return Choices(
        include=tuple(address for address in included if not address.is_action),
        exclude=tuple(address for address in excluded if not address.is_action),
        include_actions=tuple(address for address in included if address.is_action),
        exclude_actions=tuple(address for address in excluded if address.is_action),
        allow=tuple(map(_instance_or_module, allow or ())),
        handled=frozenset(handled or ()),
        plan_arguments=plan_arguments,
    )


def addresses(texts: Sequence[str] | None) -> tuple[Address, ...]:
    """Parse the values of a flag such as --include, which are addresses of resource instances or of actions."""
    parsed = []
    for text in texts or ():
        try:
            parsed.append(parse_action(text) if re.fullmatch(ACTION, text) else parse_address(text))
        except ValueError:
            hint = """A string key needs its quotes, so quote the whole address: 'aws_instance.web["blue"]'."""
            raise typer.BadParameter(f"{printable(text)} is not the address of an instance. {hint}") from None
    return tuple(parsed)


def words_among(known: Sequence[str], flag: str, texts: Sequence[str]) -> set[str]:
    """The values of a flag that can be repeated or given a list with commas. Refuses a value that is not `known`."""
    words = {word.strip().replace("-", "_") for text in texts for word in text.split(",")}
    if wrong := words.difference(known):
        raise typer.BadParameter(f"{flag} does not take {min(wrong)!r}. It takes: {', '.join(known)}.")
    return words


def _instance_or_module(text: str) -> str:
    with suppress(ValueError):
        if module := parse_module(text):
            return module
    return str(addresses([text])[0])
