"""The value of a constant HCL expression, such as a variable's default. Loading its grammar is slow."""

import json
from contextlib import suppress
from typing import Any

import hcl2
from lark.exceptions import LarkError

from tfmend.address import unquote
from tfmend.evidence.values import HIDDEN


def constant(source: str) -> Any:
    """The value, or HIDDEN for anything else. The parser's own message could quote a secret in the source."""
    if "${" in source or "%{" in source:  # HCL and its JSON syntax escape these differently
        return HIDDEN
    with suppress(ValueError, RecursionError):
        return json.loads(source)
    try:
        return _parsed(source)
    except (LarkError, ValueError, RecursionError):
        return HIDDEN


def _parsed(source: str) -> Any:
    options = hcl2.SerializationOptions(with_comments=False)
    return _value(hcl2.loads(f"value = {source}\n", serialization_options=options)["value"])


def _value(loaded: Any) -> Any:
    """python-hcl2 leaves a string in its quotes, and gives any expression that it does not work out as "${...}"."""
    match loaded:
        case list():
            return list(map(_value, loaded))
        case dict():
            return {str(_value(key)): _value(each) for key, each in loaded.items()}
        case str() if "\n" in loaded:
            raise ValueError("a heredoc is not read")
        case str() if loaded.startswith('"'):
            return unquote(loaded)
        case str() if loaded.startswith("${(") and loaded.endswith(")}"):
            return _parsed(loaded[3:-2])
        case str() if loaded.startswith("${"):
            return json.loads(loaded[2:-1])  # This reads a number such as 1e3, and refuses every other expression.
    return loaded
