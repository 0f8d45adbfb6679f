"""Reading the arguments of `plan` and `apply` the way Terraform and OpenTofu do.

`tfmend apply` runs the engine twice: `plan -out=FILE`, then `apply FILE`. So each of the user's flags must go to the
right command. For example, -target goes to the plan, -backup to the apply, and -lock to both.
"""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum
from typing import NamedTuple

from tfmend.errors import UsageError


class Subcommand(StrEnum):
    PLAN = "plan"
    APPLY = "apply"


class _GoesTo(Enum):
    """Which engine command gets a flag, when tfmend splits the user's apply into a plan and an apply."""

    PLAN = "plan"
    APPLY = "apply"
    BOTH = "both"
    NEITHER = "neither"


# A switch needs no value, as in -destroy. A valued flag needs one, as in -var-file=prod.tfvars.
_SWITCHES = {
    **dict.fromkeys(("destroy", "refresh", "refresh-only", "minimal-refresh"), _GoesTo.PLAN),
    **dict.fromkeys(("lock", "input", "json", "show-sensitive"), _GoesTo.BOTH),
}
_TARGETING = ("target", "exclude", "target-file", "exclude-file")
_KEPT_FOR_A_RETRY = ("var", "var-file", "refresh")
_VALUED = {
    **dict.fromkeys(("var", "var-file", "replace", "invoke", *_TARGETING), _GoesTo.PLAN),
    **dict.fromkeys(("state", "parallelism", "lock-timeout", "deprecation"), _GoesTo.BOTH),
    **dict.fromkeys(("backup", "state-out"), _GoesTo.APPLY),
}
_SWITCHES_BY_COMMAND = {
    Subcommand.APPLY: {"auto-approve": _GoesTo.NEITHER},
    Subcommand.PLAN: {"detailed-exitcode": _GoesTo.PLAN},
}
_VALUED_BY_COMMAND = {
    Subcommand.APPLY: {},
    Subcommand.PLAN: {"out": _GoesTo.NEITHER, "generate-config-out": _GoesTo.PLAN, "json-into": _GoesTo.PLAN},
}
# Flags that only change how output looks. The engines accept them at any position, but only in this exact spelling.
_VIEW = re.compile(r"-(?:no-color|compact-warnings|concise|consolidate-(?:warnings|errors)(?:=true|=false)?)")
_FLAG = re.compile(r"--?([^-=][^=]*)(?:=(.*))?", re.DOTALL)
_TRUE, _FALSE = ("1", "t", "T", "TRUE", "true", "True"), ("0", "f", "F", "FALSE", "false", "False")
# The values of TF_CLI_ARGS that shlex splits into the same words as the engines do. The engines stop at an unquoted
# ; or |, and know more escapes.
_PLAIN_WORDS = re.compile(r"""(?>[^'"\\;&|<>()`]|\\[^tn]|'[^']*'|"(?>[^"\\]|\\["\\])*+")*+""")
_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}


class Flag(NamedTuple):
    name: str
    value: str
    goes_to: _GoesTo

    def __str__(self) -> str:
        return f"-{self.name}={self.value}"


@dataclass
class EngineArguments:
    """The arguments of one `plan` or `apply`, including those from TF_CLI_ARGS."""

    view: list[str] = field(default_factory=list)
    """The flags that only change how output looks, such as -no-color."""
    flags: list[Flag] = field(default_factory=list)
    saved_plan: str | None = None
    unrecognised: str | None = None
    """The name of the first argument that tfmend does not understand. Its value may be a secret, and is left out."""

    @property
    def values(self) -> dict[str, str]:
        return {flag.name: flag.value for flag in self.flags}

    @property
    def plan(self) -> list[str]:
        """The flags to give to the engine's `plan`."""
        return [*self.view, *(str(flag) for flag in self.flags if flag.goes_to in (_GoesTo.PLAN, _GoesTo.BOTH))]

    @property
    def apply(self) -> list[str]:
        """The flags to give to the engine's `apply` of the saved plan."""
        return [*self.view, *(str(flag) for flag in self.flags if flag.goes_to in (_GoesTo.APPLY, _GoesTo.BOTH))]

    @property
    def for_a_later_plan(self) -> list[str]:
        """The flags for a later plan that finishes this one.

        Flags that choose what is planned, such as -target, -replace and -destroy, are left out. tfmend works those out
        from what is unfinished.
        """
        return [
            *self.view,
            *(str(flag) for flag in self.flags if flag.goes_to is _GoesTo.BOTH or flag.name in _KEPT_FOR_A_RETRY),
        ]

    @property
    def variables(self) -> list[str]:
        return [str(flag) for flag in self.flags if flag.name in ("var", "var-file")]

    def add_replacements(self, addresses: Iterable[object]) -> None:
        self.flags += (Flag("replace", str(address), _GoesTo.PLAN) for address in addresses)

    def is_on(self, name: str) -> bool:
        return self.values.get(name) in _TRUE

    @property
    def takes_input(self) -> bool:
        return self.is_on("input") or "input" not in self.values

    @property
    def is_targeted(self) -> bool:
        return not self.values.keys().isdisjoint(_TARGETING)

    @property
    def can_replace(self) -> bool:
        """Whether -replace may be added. A plan with -destroy, -refresh-only or -invoke replaces nothing."""
        return not (self.is_on("destroy") or self.is_on("refresh-only") or "invoke" in self.values)

    @property
    def lock_seconds(self) -> float:
        """-lock-timeout in seconds: 90 for `1m30s`, and 0 without the flag."""
        parts = re.findall(r"([0-9]*\.?[0-9]+)(ms|[hms])", self.values.get("lock-timeout", ""))
        return sum(float(number) * _SECONDS[unit] for number, unit in parts)


def read_arguments(command: Subcommand, words: Sequence[str], env: Mapping[str, str]) -> EngineArguments:
    """Parse the words after `plan` or `apply`. As in the engines, the words of TF_CLI_ARGS come before them."""
    arguments, inherited = EngineArguments(), list[str]()
    for name in (f"TF_CLI_ARGS_{command}", "TF_CLI_ARGS"):
        if _PLAIN_WORDS.fullmatch(text := env.get(name, "")):
            inherited += shlex.split(text)
        else:
            arguments.unrecognised = name
    arguments.view = [word for word in (*inherited, *words) if _VIEW.fullmatch(word)]
    remaining = (word for word in (*inherited, *words) if not _VIEW.fullmatch(word))
    positional = _read_flags(command, remaining, arguments)
    if len(positional) > (command is Subcommand.APPLY):
        arguments.unrecognised = arguments.unrecognised or "an argument after the flags"
    arguments.saved_plan = next(iter(positional), None) or None
    if (
        command is Subcommand.APPLY
        and arguments.is_on("json")
        and not (arguments.saved_plan or arguments.is_on("auto-approve"))
    ):
        arguments.unrecognised = arguments.unrecognised or "-json without -auto-approve"
    return arguments


def _read_flags(command: Subcommand, words: Iterator[str], arguments: EngineArguments) -> list[str]:
    """Add the flags to `arguments`, parsing as Go's flag package does. Returns the words that follow the flags."""
    switches, valued = _SWITCHES | _SWITCHES_BY_COMMAND[command], _VALUED | _VALUED_BY_COMMAND[command]
    for word in words:
        if not (match := _FLAG.fullmatch(word)):
            return [*words] if word == "--" else [word, *words]
        name, value = match.groups()
        if name in switches and value in (None, *_TRUE, *_FALSE):
            arguments.flags.append(Flag(name, value or "true", switches[name]))
        elif name in valued and (value := next(words, None) if value is None else value) is not None:
            arguments.flags.append(Flag(name, value, valued[name]))
        else:
            arguments.unrecognised = arguments.unrecognised or f"-{name}"
    return []


def split_chdir(words: Sequence[str]) -> tuple[str | None, list[str]]:
    """The value of -chdir, and the other words.

    The engines take -chdir only before the command. `tfmend apply` and `tfmend plan` take it among the other flags.
    """
    chdir, others, remaining = None, [], iter(words)
    for word in remaining:
        if (match := _FLAG.fullmatch(word)) and match[1] == "chdir":
            chdir = next(remaining, "") if match[2] is None else match[2]
            if not chdir:
                raise UsageError("-chdir needs a value.")
        else:
            others.append(word)
    return chdir, others


def with_saved_plan_last(words: Sequence[str]) -> list[str]:
    """The words with the saved plan moved to the end, where the engine needs it: `tfplan -lock=false` is turned round.

    Refuses -replace and -target together with a saved plan, because the engine would silently ignore them.
    """
    flags, plans, names, remaining = [], [], set(), iter(words)
    for word in remaining:
        if not (match := _FLAG.fullmatch(word)):
            plans += [] if word == "--" else [word]
            continue
        flags.append(word)
        names.add(match[1])
        if match[1] in (*_VALUED, "json-into") and match[2] is None:
            if (value := next(remaining, None)) is None:
                raise UsageError(f"-{match[1]} needs a value.")
            flags.append(value)
    if len(plans) > 1:
        raise UsageError("apply takes at most one saved plan.")
    if plans and not names.isdisjoint(("replace", *_TARGETING)):
        raise UsageError("With a saved plan the engine ignores -replace and -target in silence. Give them to plan.")
    return [*flags, *plans]
