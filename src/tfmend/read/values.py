"""Attribute values: paths into them, and what differs between two of them."""

import json
import re
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import Any

from msgspec import Struct

from tfmend.lazy import pattern

MAX_NESTING = 200

AttributePath = tuple[str | int, ...]


class Marker(Enum):
    UNKNOWN = "known after apply"
    HIDDEN = "known, but not shown in the evidence"


UNKNOWN, HIDDEN = Marker.UNKNOWN, Marker.HIDDEN
_PLAIN_WORD = pattern(r"[\w.:/-]{1,60}", re.ASCII)
_PRIMITIVE_TYPES = ("string", "number", "bool")


class Delta(Struct, frozen=True):
    """A planned change at `path`. When it is not `exact`, it lies somewhere at or under that path."""

    path: AttributePath
    before: Any
    after: Any
    exact: bool = True

    @property
    def known(self) -> bool:
        return self.after is not UNKNOWN

    @property
    def cosmetic(self) -> bool:
        """Providers swap null and empty values in a plan, which alone would change nothing."""
        return not self.before and not self.after and None in (self.before, self.after)

    @property
    def is_legible(self) -> bool:
        """Whether a printed value is sure to have come through wrapping and a console's code page unchanged."""
        return self.exact and isinstance(self.after, str | int) and bool(_PLAIN_WORD.fullmatch(str(self.after)))

    def touches(self, path: AttributePath) -> bool:
        return all(str(ours) == str(theirs) for ours, theirs in zip(self.path, path, strict=False))


def is_masked(text: str) -> bool:
    """Whether a CI system has hidden part of it, as they do to an account number inside an id."""
    return "***" in text or "[MASKED]" in text


def is_garbled(printed: object) -> bool:
    """Whether a CI system's masking or a console's code page may have changed an address or an id."""
    text = str(printed)
    return is_masked(text) or not text.isascii()


def legible_id(printed: str | None) -> str | None:
    return None if is_garbled(printed) else printed


def plain(value: Any) -> Any:
    """Take the type off a dynamically typed value, as raw state and the binary plan wrap it."""
    if type(value) is list and len(value) == 2 and type(value[0]) is bytes:
        return value[1]
    if type(value) is dict and len(value) == 2 and "value" in value:
        kind = value.get("type")
        if type(kind) is list or kind in _PRIMITIVE_TYPES:
            return value["value"]
    return value


def is_empty(value: Any) -> bool:
    """Providers swap these for one another at a refresh, which changes nothing."""
    return plain(value) in (None, "", [], {})


def without_empties(value: Any, depth: int = 0) -> Any:
    """The value with all that is empty left out, at every depth. None if nothing is left."""
    value = plain(value)
    if isinstance(value, dict) and depth < MAX_NESTING:
        items = ((key, without_empties(item, depth + 1)) for key, item in value.items())
        value = {key: item for key, item in items if item is not None}
    elif isinstance(value, list) and depth < MAX_NESTING:
        value = [without_empties(item, depth + 1) for item in value]
    return None if value in ("", [], {}) else value


def is_filled_in(before: Any, after: Any, depth: int = 0) -> bool:
    """Whether only what was empty differs, as when a refresh fills it in. A map's new key was not there to fill."""
    before, after = plain(before), plain(after)
    if depth < MAX_NESTING and before and type(before) is type(after) and isinstance(before, dict | list):
        if isinstance(before, dict) and before.keys() == after.keys():
            return all(is_filled_in(before[key], after[key], depth + 1) for key in before)
        if isinstance(before, list) and len(before) == len(after):
            return all(is_filled_in(*pair, depth + 1) for pair in zip(before, after, strict=True))
    return bool(before == after) or is_empty(before)


def value_at(value: Any, path: AttributePath) -> Any:
    for step in path:
        value = plain(value)
        if isinstance(value, dict):
            value = value.get(str(step))
        elif isinstance(value, list) and isinstance(step, int) and 0 <= step < len(value):
            value = value[step]
        else:
            return None
    return plain(value)


def leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Every scalar, with the nearest key above it."""
    stack = [(name, value)]
    while stack:
        name, value = stack.pop()
        value = plain(value)
        if isinstance(value, dict):
            stack.extend((str(key), item) for key, item in value.items())
        elif isinstance(value, list):
            stack.extend((name, item) for item in value)
        else:
            yield name, value


def deltas(before: Any, after: Any, path: AttributePath = ()) -> Iterator[Delta]:
    if before == after:
        return
    if len(path) > MAX_NESTING:
        raise RecursionError
    before, after = plain(before), plain(after)
    if isinstance(after, dict) and after and (isinstance(before, dict) or before is None):
        yield from _map_deltas(before or {}, after, path)
    elif isinstance(after, list):
        yield from _list_deltas(before, after, path)
    elif after is UNKNOWN:
        yield Delta(path, before, UNKNOWN)
    elif before != after:
        yield _whole_delta(before, after, path)


def _map_deltas(before: dict[str, Any], after: dict[str, Any], path: AttributePath) -> Iterator[Delta]:
    for key, new in after.items():
        if (old := before.get(key)) == new:
            continue
        if new is UNKNOWN:  # most are
            yield Delta((*path, key), plain(old), UNKNOWN)
        else:
            yield from deltas(old, new, (*path, key))
    if not after.keys() >= before.keys():
        for key, old in before.items():
            if key not in after and old is not None:
                yield Delta((*path, key), plain(old), None)


def _list_deltas(before: Any, after: list[Any], path: AttributePath) -> Iterator[Delta]:
    if len(after) > 1 and _holds_unknown(after):
        # It may be a set, whose members change places around an unknown one.
        yield Delta(path, before, UNKNOWN, exact=False)
    elif isinstance(before, list) and len(before) == len(after):
        for index, (old_item, new_item) in enumerate(zip(before, after, strict=True)):
            yield from deltas(old_item, new_item, (*path, index))
    else:
        yield _whole_delta(before, after, path)


def _whole_delta(before: Any, after: Any, path: AttributePath) -> Delta:
    if isinstance(after, list | dict):
        return Delta(path, before, UNKNOWN if _holds_unknown(after) else after, exact=False)
    return Delta(path, before, after)


def _holds_unknown(value: Any) -> bool:
    return any(leaf is UNKNOWN for _, leaf in leaves(value))


def marked_paths(marks: Any, path: AttributePath = ()) -> Iterator[AttributePath]:
    """The paths that are `true` in a `show -json` mask, such as `after_unknown`."""
    if marks is True:
        yield path
    elif isinstance(marks, dict | list):
        for step, mark in marks.items() if isinstance(marks, dict) else enumerate(marks):
            if mark:
                yield from marked_paths(mark, (*path, step))


def secrets_at(value: Any, paths: Iterable[AttributePath]) -> Iterator[Any]:
    for path in paths:
        # A path into a set cannot be followed, so the whole attribute stands in.
        found = value_at(value, path)
        yield value_at(value, path[:1]) if found is None and len(path) > 1 else found


# MERGED: Whether a value in state is the one that a plan gave, allowing for how providers respell values.

MAX_REORDERED = 200
"""A longer list is compared only in order."""


def is_planned(planned: Any, actual: Any, depth: int = 0) -> bool:
    planned, actual = plain(planned), plain(actual)
    is_open = isinstance(planned, Marker) or isinstance(actual, Marker)
    if planned == actual or is_open or not (planned or actual) or depth > MAX_NESTING:
        return True
    if planned is None and depth > 1:  # older providers fill in a nested block's defaults only at apply
        return True
    if isinstance(planned, dict) and isinstance(actual, dict):
        return all(is_planned(planned.get(key), actual.get(key), depth + 1) for key in planned.keys() | actual.keys())
    if isinstance(planned, list) and isinstance(actual, list):
        return _same_members(planned, actual, depth + 1)
    return bool(_spelling(planned) == _spelling(actual))


def _same_members(planned: list[Any], actual: list[Any], depth: int) -> bool:
    """Nothing here tells a set, whose order means nothing, from a list."""
    if len(planned) != len(actual):
        return False
    if all(is_planned(*pair, depth) for pair in zip(planned, actual, strict=True)):
        return True
    return len(planned) <= MAX_REORDERED and all(
        any(is_planned(one, each, depth) for each in actual) for one in planned
    )


def _spelling(value: Any) -> Any:
    """A JSON document, a number and a boolean are the same in any layout, and as text."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        return value.strip()
