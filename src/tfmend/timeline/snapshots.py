"""A known state, in which an object can be found again and its values compared."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tfmend.address import Address
from tfmend.evidence.state import State, StateObject
from tfmend.evidence.values import is_empty, plain
from tfmend.timeline.checkpoint import value_digest
from tfmend.timeline.identity import Attributes, names_one_object

_Index = dict[str | None, tuple[Address, StateObject] | None]
"""None where several objects are alike."""


@dataclass(frozen=True)
class ObjectVersion:
    address: Address
    item: StateObject
    state: State

    @cached_property
    def values(self) -> Attributes:
        return self.state.attributes(self.item)


@dataclass(frozen=True)
class ObjectIndex:
    state: State
    key: str | None = None
    """Set for a checkpoint, whose values are digests."""
    _indexes: dict[object, _Index] = field(default_factory=dict)

    def at(self, address: Address) -> ObjectVersion | None:
        """A version written in the middle of a replacement has only the deposed object."""
        item = self.state.objects.get(address) or next(iter(self.state.deposed.get(address, {}).values()), None)
        return ObjectVersion(address, item, self.state) if item else None

    def holds(self, own: ObjectVersion, name: str, value: Any) -> bool:
        """Whether one of its objects has this value, which is from a real state."""
        return bool(self._own(own.values.get(name)) == self._as_own(value))

    def find(self, later: ObjectVersion, made_up: Sequence[str]) -> ObjectVersion | None:
        """The same object as one from a later state, at any address. None when that cannot be told."""
        names = tuple(dict.fromkeys(("id", *made_up)))
        if not made_up and not names_one_object(later.item.id, later.values):
            return None
        if (later.address.type, names) not in self._indexes:
            self._indexes[later.address.type, names] = self._index(later.address.type, names)
        wanted = later.item.id if self._by_id(names) else str([self._as_own(later.values.get(each)) for each in names])
        found = self._indexes[later.address.type, names].get(wanted)
        return ObjectVersion(*found, self.state) if found else None

    def _by_id(self, names: Sequence[str]) -> bool:
        """Which spares decoding any values."""
        return len(names) == 1 and self.key is None

    def _index(self, type_: str, names: Sequence[str]) -> _Index:
        deposed = ((address, item) for address, group in self.state.deposed.items() for item in group.values())
        index: _Index = {}
        by_id = self._by_id(names)
        for entry in (*self.state.objects.items(), *deposed):
            if entry[0].type == type_:
                key = entry[1].id if by_id else self._spelt(entry[1], names)
                index[key] = None if key in index else entry
        return index

    def _spelt(self, item: StateObject, names: Sequence[str]) -> str:
        values = self.state.attributes(item)
        return str([self._own(values.get(name)) for name in names])

    def _own(self, value: Any) -> Any:
        return None if is_empty(value) else plain(value)

    def _as_own(self, value: Any) -> Any:
        return self._own(value) if self.key is None else value_digest(value, self.key)
