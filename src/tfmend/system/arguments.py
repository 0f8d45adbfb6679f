"""Reading the arguments of plan and apply as the engines do, and sorting an apply's between its two runs."""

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


class _Run(Enum):
    """Which of a guarded apply's two runs gets a flag."""

    PLAN = "plan"
    APPLY = "apply"
    BOTH = "both"
    NEITHER = "neither"


_SWITCHES = {
    **dict.fromkeys(("destroy", "refresh", "refresh-only", "minimal-refresh"), _Run.PLAN),
    **dict.fromkeys(("lock", "input", "json", "show-sensitive"), _Run.BOTH),
}
_TARGETING = ("target", "exclude", "target-file", "exclude-file")
_UNSCOPED = ("var", "var-file", "refresh")
_VALUED = {
    **dict.fromkeys(("var", "var-file", "replace", "invoke", *_TARGETING), _Run.PLAN),
    **dict.fromkeys(("state", "parallelism", "lock-timeout", "deprecation"), _Run.BOTH),
    **dict.fromkeys(("backup", "state-out"), _Run.APPLY),
}
_OWN_SWITCHES = {Subcommand.APPLY: {"auto-approve": _Run.NEITHER}, Subcommand.PLAN: {"detailed-exitcode": _Run.PLAN}}
_OWN_VALUED = {
    Subcommand.APPLY: {},
    Subcommand.PLAN: {"out": _Run.NEITHER, "generate-config-out": _Run.PLAN, "json-into": _Run.PLAN},
}
# The engines pick these out wherever they stand, and only in this spelling.
_VIEW = re.compile(r"-(?:no-color|compact-warnings|concise|consolidate-(?:warnings|errors)(?:=true|=false)?)")
_FLAG = re.compile(r"--?([^-=][^=]*)(?:=(.*))?", re.DOTALL)
_TRUE, _FALSE = ("1", "t", "T", "TRUE", "true", "True"), ("0", "f", "F", "FALSE", "false", "False")
# Where the engines' splitter and shlex agree. Theirs stops at a bare ; or |, and has more escapes.
_PLAIN_WORDS = re.compile(r"""(?>[^'"\\;&|<>()`]|\\[^tn]|'[^']*'|"(?>[^"\\]|\\["\\])*+")*+""")
_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}


class Flag(NamedTuple):
    name: str
    value: str
    run: _Run

    def __str__(self) -> str:
        return f"-{self.name}={self.value}"


@dataclass
class EngineArguments:
    view: list[str] = field(default_factory=list)
    flags: list[Flag] = field(default_factory=list)
    saved_plan: str | None = None
    strange: str | None = None
    """The name of the first thing that tfmend cannot read. Never its value, which may be a secret."""

    @property
    def values(self) -> dict[str, str]:
        return {flag.name: flag.value for flag in self.flags}

    @property
    def plan(self) -> list[str]:
        return [*self.view, *(str(each) for each in self.flags if each.run in (_Run.PLAN, _Run.BOTH))]

    @property
    def apply(self) -> list[str]:
        return [*self.view, *(str(each) for each in self.flags if each.run in (_Run.APPLY, _Run.BOTH))]

    @property
    def unscoped(self) -> list[str]:
        """The flags for a plan that finishes this one. tfmend works out what that is to hold."""
        return [*self.view, *(str(each) for each in self.flags if each.run is _Run.BOTH or each.name in _UNSCOPED)]

    @property
    def variables(self) -> list[str]:
        return [str(each) for each in self.flags if each.name in ("var", "var-file")]

    def add_replacements(self, addresses: Iterable[object]) -> None:
        self.flags += (Flag("replace", str(each), _Run.PLAN) for each in addresses)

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
        return not (self.is_on("destroy") or self.is_on("refresh-only") or "invoke" in self.values)

    @property
    def lock_seconds(self) -> float:
        parts = re.findall(r"([0-9]*\.?[0-9]+)(ms|[hms])", self.values.get("lock-timeout", ""))
        return sum(float(number) * _SECONDS[unit] for number, unit in parts)


def read_arguments(command: Subcommand, words: Sequence[str], env: Mapping[str, str]) -> EngineArguments:
    found, inherited = EngineArguments(), list[str]()
    for name in (f"TF_CLI_ARGS_{command}", "TF_CLI_ARGS"):
        if _PLAIN_WORDS.fullmatch(text := env.get(name, "")):
            inherited += shlex.split(text)
        else:
            found.strange = name
    found.view = [word for word in (*inherited, *words) if _VIEW.fullmatch(word)]
    remaining = (word for word in (*inherited, *words) if not _VIEW.fullmatch(word))
    positional = _read_flags(command, remaining, found)
    if len(positional) > (command is Subcommand.APPLY):
        found.strange = found.strange or "an argument after the flags"
    found.saved_plan = next(iter(positional), None) or None
    if command is Subcommand.APPLY and found.is_on("json") and not (found.saved_plan or found.is_on("auto-approve")):
        found.strange = found.strange or "-json without -auto-approve"
    return found


def _read_flags(command: Subcommand, words: Iterator[str], found: EngineArguments) -> list[str]:
    """Read the flags as Go's flag package does, and return what follows them."""
    switches, valued = _SWITCHES | _OWN_SWITCHES[command], _VALUED | _OWN_VALUED[command]
    for word in words:
        if not (match := _FLAG.fullmatch(word)):
            return [*words] if word == "--" else [word, *words]
        name, value = match.groups()
        if name in switches and value in (None, *_TRUE, *_FALSE):
            found.flags.append(Flag(name, value or "true", switches[name]))
        elif name in valued and (value := next(words, None) if value is None else value) is not None:
            found.flags.append(Flag(name, value, valued[name]))
        else:
            found.strange = found.strange or f"-{name}"
    return []


def with_chdir_apart(words: Sequence[str]) -> tuple[str | None, list[str]]:
    """The -chdir and the rest. `tfmend apply` takes it among the other flags, where the engines do not."""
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
    """The words in the engine's order. `tfmend apply` takes flags after a saved plan, but none that are ignored."""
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
