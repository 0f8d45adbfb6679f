"""What the user decides about a recovery. Each is a flag on `commands` and a prompt in the wizard."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from tfmend.read.address import Address

_VARIABLE_FLAGS = ("var", "var-file")
VAR, VAR_FILE = "-var=", "-var-file="


class Strategy(StrEnum):
    REPLACE = "replace"
    TAINT = "taint"


class Shell(StrEnum):
    SH = "sh"
    POWERSHELL = "powershell"


class Blocker(StrEnum):
    """Leftovers that stop a script until the user says that they are dealt with."""

    LOCK = "lock"
    STATE = "state"
    ORPHANS = "orphans"
    DEPOSED = "deposed"


@dataclass(frozen=True)
class Choices:
    strategy: Strategy = Strategy.REPLACE
    shell: Shell = Shell.SH
    apply: bool = False
    include: tuple[Address, ...] = ()
    exclude: tuple[Address, ...] = ()
    allow: tuple[str, ...] = ()
    """Addresses of instances, resources, modules and outputs."""
    handled: frozenset[Blocker] = frozenset()
    plan_arguments: tuple[str, ...] = ()
    include_actions: tuple[Address, ...] = ()
    exclude_actions: tuple[Address, ...] = ()
    include_updates: tuple[Address, ...] = ()
    to_accept: tuple[Address, ...] = ()
    """Dropped for good, once an apply has its yes."""
    finishes: bool = False
    """Plan and apply the rest of the failed plan, even if nothing is owed."""

    @property
    def variable_arguments(self) -> tuple[str, ...]:
        return variable_flags(self.plan_arguments)

    def allows(self, address: Address) -> bool:
        """Whether --allow names it, or a resource or a module that it is in."""
        text = str(address)
        return any(text == name or text.startswith((f"{name}.", f"{name}[")) for name in self.allow)

    def address_flags(self) -> tuple[str, ...]:
        decided = (
            ("--include", (*self.include, *self.include_actions)),
            ("--exclude", (*self.exclude, *self.exclude_actions)),
            ("--allow", self.allow),
        )
        return tuple(word for flag, addresses in decided for address in addresses for word in (flag, str(address)))


def flag_name(word: str) -> str:
    return word.lstrip("-").partition("=")[0]


def joined(words: Iterable[str]) -> Iterator[str]:
    """An engine's arguments, with each -var and -var-file as one word."""
    remaining = iter(words)
    for word in remaining:
        name, equals, value = word.lstrip("-").partition("=")
        is_variable = word.startswith("-") and name in _VARIABLE_FLAGS
        yield f"-{name}={value if equals else next(remaining, '')}" if is_variable else word


def variable_flags(words: Iterable[str]) -> tuple[str, ...]:
    return tuple(each for each in joined(words) if each.startswith((VAR, VAR_FILE)))


def without_values(words: Iterable[str]) -> tuple[str, ...]:
    """The arguments that may be printed. Any -var may hold a secret."""
    return tuple(each for each in joined(words) if not each.startswith(VAR))


def names_given(words: Iterable[str]) -> list[str]:
    """The variables that `without_values` leaves out."""
    return [each.removeprefix(VAR).partition("=")[0] for each in joined(words) if each.startswith(VAR)]
