"""Whether a value in state is the one that a plan gave, allowing for how providers respell values."""

import json
from typing import Any

from tfmend.evidence.values import MAX_NESTING, Marker, plain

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
