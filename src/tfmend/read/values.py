"""Attribute values: following a path into one, listing the differences between two, and comparing them loosely.

tfmend has no provider schemas, so it sees values as plain JSON. It cannot tell a set from a list, and it must allow for
providers that store a value in another spelling than they planned.
"""

import json
import re
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import Any

from msgspec import Struct

from tfmend.lazy import pattern

MAX_NESTING = 200
MAX_REORDERED = 200
"""The longest list that `is_planned` compares in any order. A longer list is compared only item by item."""

AttributePath = tuple[str | int, ...]
"""The steps into a value: `ingress[0].port` is ("ingress", 0, "port")."""


class Marker(Enum):
    """Stands in for a value that tfmend cannot see."""

    UNKNOWN = "known after apply"
    HIDDEN = "known, but not shown in the evidence"


UNKNOWN, HIDDEN = Marker.UNKNOWN, Marker.HIDDEN
_PLAIN_WORD = pattern(r"[\w.:/-]{1,60}", re.ASCII)
_PRIMITIVE_TYPES = ("string", "number", "bool")


class Delta(Struct, frozen=True):
    """One difference between two values, usually a planned change of the attribute at `path`."""

    path: AttributePath
    before: Any
    after: Any
    exact: bool = True
    """False if the change is only known to lie somewhere at or under `path`."""

    @property
    def known(self) -> bool:
        return self.after is not UNKNOWN

    @property
    def cosmetic(self) -> bool:
        """Whether this only swaps null for an empty value, zero or false, or back, as providers do in a plan."""
        return not self.before and not self.after and None in (self.before, self.after)

    @property
    def is_legible(self) -> bool:
        """Whether the new value is a short ASCII word or a number, and so can be trusted when it comes from a log.

        Line wrapping or a console's code page may have altered any other printed value.
        """
        return self.exact and isinstance(self.after, str | int) and bool(_PLAIN_WORD.fullmatch(str(self.after)))

    def touches(self, path: AttributePath) -> bool:
        """Whether the change is at `path`, inside it, or in a value that contains it."""
        return all(str(ours) == str(theirs) for ours, theirs in zip(self.path, path, strict=False))


def is_masked(text: str) -> bool:
    """Whether a CI system has hidden part of the text, such as an account number inside an id."""
    return "***" in text or "[MASKED]" in text


def is_garbled(printed: object) -> bool:
    """Whether a CI system's masking or a console's code page may have changed an address or an id."""
    text = str(printed)
    return is_masked(text) or not text.isascii()


def legible_id(printed: str | None) -> str | None:
    """An id from a log, or None if it may have been altered and so cannot be compared."""
    return None if is_garbled(printed) else printed


def plain(value: Any) -> Any:
    """The value without the type that a state file or a saved plan wraps around a dynamically typed attribute.

    For example, `{"value": "a", "type": "string"}` gives "a". Any other value is returned as it is.
    """
    if type(value) is list and len(value) == 2 and type(value[0]) is bytes:
        return value[1]
    if type(value) is dict and len(value) == 2 and "value" in value:
        kind = value.get("type")
        if type(kind) is list or kind in _PRIMITIVE_TYPES:
            return value["value"]
    return value


def is_empty(value: Any) -> bool:
    """Whether the value is null, "", [] or {}. Providers swap these for one another at a refresh."""
    return plain(value) in (None, "", [], {})


def without_empties(value: Any, depth: int = 0) -> Any:
    """The value without its empty attributes, at any depth. An empty list item, or an empty result, becomes None."""
    value = plain(value)
    if isinstance(value, dict) and depth < MAX_NESTING:
        items = ((key, without_empties(item, depth + 1)) for key, item in value.items())
        value = {key: item for key, item in items if item is not None}
    elif isinstance(value, list) and depth < MAX_NESTING:
        value = [without_empties(item, depth + 1) for item in value]
    return None if value in ("", [], {}) else value


def is_filled_in(before: Any, after: Any, depth: int = 0) -> bool:
    """Whether `after` differs from `before` only where `before` was empty, as when a refresh fills in a value.

    A new key in a map that already had keys is a real difference.
    """
    before, after = plain(before), plain(after)
    if depth < MAX_NESTING and before and type(before) is type(after) and isinstance(before, dict | list):
        if isinstance(before, dict) and before.keys() == after.keys():
            return all(is_filled_in(before[key], after[key], depth + 1) for key in before)
        if isinstance(before, list) and len(before) == len(after):
            return all(is_filled_in(*pair, depth + 1) for pair in zip(before, after, strict=True))
    return bool(before == after) or is_empty(before)


def value_at(value: Any, path: AttributePath) -> Any:
    """The part of the value at `path`. None if there is no such part."""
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
    """Every scalar inside the value, with the name of the nearest attribute or map key that holds it."""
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
    """The differences between two values, each at the deepest path that can be told."""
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
        # A shortcut for the commonest case.
        if new is UNKNOWN:
            yield Delta((*path, key), plain(old), UNKNOWN)
        else:
            yield from deltas(old, new, (*path, key))
    if not after.keys() >= before.keys():
        for key, old in before.items():
            if key not in after and old is not None:
                yield Delta((*path, key), plain(old), None)


def _list_deltas(before: Any, after: list[Any], path: AttributePath) -> Iterator[Delta]:
    if len(after) > 1 and _holds_unknown(after):
        # The list may really be a set, whose members can change places when one is unknown.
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
    """The parts of the value at its sensitive paths."""
    for path in paths:
        # A path into a set cannot be followed, so the whole top-level attribute counts as the secret.
        secret = value_at(value, path)
        yield value_at(value, path[:1]) if secret is None and len(path) > 1 else secret


def is_planned(planned: Any, actual: Any, depth: int = 0) -> bool:
    """Whether the `actual` value in a state can be the result of applying the `planned` value.

    The comparison is loose, since providers respell values. A value that is unknown or hidden matches anything, all
    empty values match, a list matches in any order, and JSON text matches in any layout.
    """
    planned, actual = plain(planned), plain(actual)
    has_no_value = isinstance(planned, Marker) or isinstance(actual, Marker)
    if planned == actual or has_no_value or not (planned or actual) or depth > MAX_NESTING:
        return True
    # Older providers fill in a nested block's defaults only at apply.
    if planned is None and depth > 1:
        return True
    if isinstance(planned, dict) and isinstance(actual, dict):
        return all(is_planned(planned.get(key), actual.get(key), depth + 1) for key in planned.keys() | actual.keys())
    if isinstance(planned, list) and isinstance(actual, list):
        return _same_members(planned, actual, depth + 1)
    return bool(_normalised(planned) == _normalised(actual))


def _same_members(planned: list[Any], actual: list[Any], depth: int) -> bool:
    """Compares in order, and then in any order, since without a schema a list may really be a set."""
    if len(planned) != len(actual):
        return False
    if all(is_planned(*pair, depth) for pair in zip(planned, actual, strict=True)):
        return True
    return len(planned) <= MAX_REORDERED and all(
        any(is_planned(wanted, member, depth) for member in actual) for wanted in planned
    )


def _normalised(value: Any) -> Any:
    """The value in a form that ignores spelling: text that is JSON is decoded, so that "80" equals 80."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        return value.strip()
