"""The configuration, reduced to what verdicts and advice need."""

from enum import Enum
from typing import NamedTuple

KEYWORD = "replace_triggered_by"
EVERYTHING = "*"


class Index(Enum):
    OWN_KEY = "each.key or count.index"


class Location(NamedTuple):
    """A line of a file. `file` is relative to the root module."""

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

    @property
    def resource(self) -> str:
        return f"{self.type}.{self.name}"

    @property
    def labels(self) -> tuple[str, ...]:
        """Of the block that it names."""
        return "resource", self.type, self.name


class ResourceBlock(NamedTuple):
    location: Location
    arguments: frozenset[str] = frozenset()
    """The arguments that it sets and its nested blocks, among them the language's own, such as `count`."""
    triggers: tuple[Reference, ...] = ()
    trigger_location: Location | None = None
    prevent_destroy: bool = False
    has_destroy_provisioner: bool = False
    ignored: frozenset[str] = frozenset()
    """Attributes that ignore_changes names whole. For `all`, only EVERYTHING."""
    partly_ignored: frozenset[str] = frozenset()
    """Attributes of which it names only a nested part."""
    text: str = ""
    """As it is written, to tell that it was edited. Empty where that is not kept."""
