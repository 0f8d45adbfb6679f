"""The configuration, reduced to what verdicts and advice need."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

from tfmend.address import Address, module_calls


class Index(Enum):
    OWN_KEY = "each.key or count.index"


class Location(NamedTuple):
    """`file` is relative to the root module."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Reference(NamedTuple):
    """One item of replace_triggered_by. With no key it stands for every instance."""

    type: str
    name: str
    key: int | str | Index | None
    path: tuple[str | int | Index, ...]
    dotted: tuple[bool, ...] = ()
    """For each step after the first, whether it is written `.name` and not `["name"]`."""


class ResourceBlock(NamedTuple):
    location: Location
    arguments: frozenset[str] = frozenset()
    triggers: tuple[Reference, ...] = ()
    trigger_location: Location | None = None
    prevent_destroy: bool = False
    has_destroy_provisioner: bool = False


class Variable(NamedTuple):
    sensitive: bool
    default: Any


BlockKey = tuple[tuple[str, ...], str, str]  # module calls, type, name


@dataclass(frozen=True)
class Config:
    source: str
    blocks: Mapping[BlockKey, Callable[[], ResourceBlock | None]]
    """Each is parsed when first asked for, and gives None if it cannot be."""
    with_triggers: frozenset[BlockKey]
    unreadable: Mapping[BlockKey, Location]
    """Blocks that mention replace_triggered_by and could not be parsed."""
    unread_modules: Mapping[tuple[str, ...], str]
    """Modules whose files are missing or unreadable, with the reason."""
    variable: Callable[[str], Variable]
    """Of the root module."""
    sensitive_variables: Callable[[], list[tuple[str, Any]]]
    """Names and defaults, from every module."""

    def block(self, address: Address) -> ResourceBlock | None:
        parse = self.blocks.get(block_key(address))
        return parse() if parse else None

    def is_blind_to(self, address: Address) -> bool:
        """Whether this instance could have a trigger that was not read."""
        key = block_key(address)
        if key in self.blocks:
            return key in self.unreadable
        return any(key[0][:depth] in self.unread_modules for depth in range(len(key[0]) + 1))


def block_key(address: Address) -> BlockKey:
    return module_calls(address.module), address.type, address.name
