"""What the user decides about a recovery, by flags or in the wizard, and helpers for the engine flags in it."""

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from tfmend.read.address import Address

_VARIABLE_FLAGS = ("var", "var-file")
VAR, VAR_FILE = "-var=", "-var-file="


class Strategy(StrEnum):
    """How a lost replacement is brought back: by planning with -replace, or by tainting the instance."""

    REPLACE = "replace"
    TAINT = "taint"


class Shell(StrEnum):
    SH = "sh"
    POWERSHELL = "powershell"

    @classmethod
    def here(cls) -> "Shell":
        """The shell that the user types in: PowerShell on Windows, except in Git Bash, which sets MSYSTEM."""
        return cls.POWERSHELL if sys.platform == "win32" and "MSYSTEM" not in os.environ else cls.SH


class Blocker(StrEnum):
    """The kinds of leftover that stop a recovery until the user names them with --handled."""

    LOCK = "lock"
    STATE = "state"
    ORPHANS = "orphans"
    DEPOSED = "deposed"


@dataclass(frozen=True)
class Choices:
    """The user's flags for a recovery. Most fields are named after their flag."""

    strategy: Strategy = Strategy.REPLACE
    shell: Shell = Shell.SH
    apply: bool = False
    """Whether the recovery applies its plan too, and does not just make it."""
    include: tuple[Address, ...] = ()
    """Instances to replace, whatever their verdict."""
    exclude: tuple[Address, ...] = ()
    """Instances not to replace or rewind."""
    allow: tuple[str, ...] = ()
    """Instances, resources, modules and outputs whose changes may be applied although they are outside the approval."""
    handled: frozenset[Blocker] = frozenset()
    plan_arguments: tuple[str, ...] = ()
    """The user's own flags for the engine's plan, such as -var-file."""
    include_actions: tuple[Address, ...] = ()
    exclude_actions: tuple[Address, ...] = ()
    include_updates: tuple[Address, ...] = ()
    to_accept: tuple[Address, ...] = ()
    """The instances and actions of --forgive. They are recorded as accepted once an apply has been agreed to."""
    unlock: str = ""
    """The id of the lock to release."""
    adopt: str = ""
    """The code of the list of objects to import."""
    finishes: bool = False
    """Whether to plan and apply the rest of the failed plan even if nothing is lost, as `resume` does."""

    @property
    def variable_arguments(self) -> tuple[str, ...]:
        return variable_flags(self.plan_arguments)

    def allows(self, address: Address) -> bool:
        """Whether --allow names this address, or a resource or a module that contains it."""
        text = str(address)
        return any(text == name or text.startswith((f"{name}.", f"{name}[")) for name in self.allow)

    def address_flags(self) -> tuple[str, ...]:
        """The --include, --exclude and --allow flags that pass these choices on to another tfmend command."""
        decided = (
            ("--include", (*self.include, *self.include_actions)),
            ("--exclude", (*self.exclude, *self.exclude_actions)),
            ("--allow", self.allow),
        )
        return tuple(word for flag, addresses in decided for address in addresses for word in (flag, str(address)))


def flag_name(word: str) -> str:
    """The name of a flag: "target" for "-target=aws_instance.web"."""
    return word.lstrip("-").partition("=")[0]


def joined(words: Iterable[str]) -> Iterator[str]:
    """An engine's arguments, with each -var and -var-file as one word: `-var a=1` becomes `-var=a=1`."""
    remaining = iter(words)
    for word in remaining:
        name, equals, value = word.lstrip("-").partition("=")
        is_variable = word.startswith("-") and name in _VARIABLE_FLAGS
        yield f"-{name}={value if equals else next(remaining, '')}" if is_variable else word


def variable_flags(words: Iterable[str]) -> tuple[str, ...]:
    return tuple(word for word in joined(words) if word.startswith((VAR, VAR_FILE)))


def without_values(words: Iterable[str]) -> tuple[str, ...]:
    """The arguments that may be printed: all but each -var, whose value may be a secret."""
    return tuple(word for word in joined(words) if not word.startswith(VAR))


def names_given(words: Iterable[str]) -> list[str]:
    """The names of the variables that -var flags set."""
    return [word.removeprefix(VAR).partition("=")[0] for word in joined(words) if word.startswith(VAR)]
