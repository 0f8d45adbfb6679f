"""The facts about one resource block that tfmend uses: its triggers, its lifecycle and where it is written."""

from enum import Enum
from typing import NamedTuple

KEYWORD = "replace_triggered_by"
EVERYTHING = "*"
"""Stands for `ignore_changes = all` in `ResourceBlock.ignored`."""


class Index(Enum):
    """An index in a reference that is not a constant, but the key of the instance that holds the reference."""

    OWN_KEY = "each.key or count.index"


class Location(NamedTuple):
    """A line of a file. `file` is relative to the root module."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Reference(NamedTuple):
    """One item of replace_triggered_by.

    `aws_instance.web[0].tags["Name"]` has the key 0 and the path ("tags", "Name"). With no key, a reference stands for
    every instance of the resource.
    """

    type: str
    name: str
    key: int | str | Index | None
    path: tuple[str | int | Index, ...]
    dotted: tuple[bool, ...] = ()
    """For each step of `path` after the first, whether it is written `.name` and not `["name"]`."""

    @property
    def resource(self) -> str:
        return f"{self.type}.{self.name}"

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels of the block that the reference names."""
        return "resource", self.type, self.name


class ResourceBlock(NamedTuple):
    location: Location
    arguments: frozenset[str] = frozenset()
    """The names of the arguments and nested blocks that are set, including meta-arguments such as `count`."""
    triggers: tuple[Reference, ...] = ()
    """The items of replace_triggered_by."""
    trigger_location: Location | None = None
    prevent_destroy: bool = False
    has_destroy_provisioner: bool = False
    ignored: frozenset[str] = frozenset()
    """The attributes that ignore_changes names as a whole. For `ignore_changes = all`, this holds only EVERYTHING."""
    partly_ignored: frozenset[str] = frozenset()
    """The attributes of which ignore_changes names only a part, such as `tags` for `tags["Name"]`."""
    text: str = ""
    """The block's source text, to tell whether it was edited. Empty if the text was not kept."""
