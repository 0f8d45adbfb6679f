"""What the search concluded about each approved create that the state lacks."""

import hashlib
from collections.abc import Iterable, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

from tfmend.read.address import Address, quote


class Import(NamedTuple):
    """One `import` block. `handle` is the object's import id, or its identity."""

    address: Address
    handle: str | Mapping[str, Any]

    def __str__(self) -> str:
        if isinstance(self.handle, str):
            return f"import {{\n  to = {self.address}\n  id = {quote(self.handle)}\n}}"
        return f"import {{\n  to       = {self.address}\n  identity = {{ {', '.join(assignments(self.handle))} }}\n}}"


def assignments(values: Mapping[str, Any]) -> list[str]:
    """`name = value` in HCL for each value that is a string, a number or a boolean."""
    return [
        f"{name} = {quote(value) if isinstance(value, str) else str(value).lower()}"
        for name, value in sorted(values.items())
        if isinstance(value, str | int | float)
    ]


class Result(Enum):
    NOT_THERE = auto()
    """There is no such object, or no second one can be made. The recovery may create it."""

    # The object can be imported.
    CREATED_BY_THE_RUN = auto()
    """The log shows that the run created this very object."""
    ALREADY_EXISTS = auto()
    """The create failed with "already exists"."""
    FOUND = auto()
    """The provider has an object with the planned values. It could be a stranger's twin."""

    # The object exists or may exist, and tfmend cannot import it.
    SEVERAL_MATCHES = auto()
    OTHER_VALUES = auto()
    WOULD_BE_REPLACED = auto()
    ADDRESS_IS_TAKEN = auto()
    """It is a replacement's new object, and the state still has the old one. The engine would ignore the import."""
    HELD_ELSEWHERE = auto()
    """The state has the object at another address, as after a rename with no `moved` block."""
    COULD_NOT_LOOK = auto()


class Caution(Enum):
    """A reason why even an object that the run created is imported only with a yes."""

    SKIPS_A_PROVISIONER = auto()
    SKIPS_AN_ACTION = auto()
    GETS_A_NEW_SECRET = auto()


class Conclusion(NamedTuple):
    """What the search concluded about one instance."""

    address: Address
    result: Result
    to_import: Import | None = None
    ids: tuple[str, ...] = ()
    """The ids of the objects in question, apart from any that hold a secret."""
    attributes: tuple[str, ...] = ()
    """The attributes in which the object differs from the plan."""
    cautions: tuple[Caution, ...] = ()

    @property
    def needs_a_yes(self) -> bool:
        return self.to_import is not None and (self.result is not Result.CREATED_BY_THE_RUN or bool(self.cautions))

    @property
    def stops_the_recovery(self) -> bool:
        return self.to_import is None and self.result is not Result.NOT_THERE


def adoption_code(conclusions: Iterable[Conclusion]) -> str:
    """The value of --adopt that says yes to importing just these objects, for just these reasons."""
    listed = sorted(
        (str(item.to_import), item.ids, item.result.name, [caution.name for caution in item.cautions])
        for item in conclusions
        if item.needs_a_yes
    )
    return hashlib.sha256(repr(listed).encode()).hexdigest()[:12] if listed else ""
