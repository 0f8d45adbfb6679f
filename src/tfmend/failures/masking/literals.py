"""Reads the literal values in HCL or JSON, such as a .tfvars file, in order to find secrets.

A real parser would refuse a damaged file, whose secrets matter just as much, and would quote that file in its error.
This reader never fails.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tfmend.lazy import pattern
from tfmend.read.address import unquote

_TOKEN = pattern(
    r"""(?:\#|//)[^\n]*+ | /\*(?s:.*?)(?:\*/|\Z)
    | <<-?(?P<marker>[\w-]++)\r?\n(?P<heredoc>(?s:.*?))(?:^[ \t]*+(?P=marker)[ \t\r]*+$|\Z)
    | (?:"(?P<string>(?>[^"\\\n]++|\\.)*+)"?|(?P<word>[\w.+-]++))(?P<key>[ \t]*+[=:](?!=))?
    | (?P<bracket>[][{}])""",
    re.VERBOSE | re.MULTILINE,
)
_NUMBER = pattern(r"-?[0-9]{1,100}(\.[0-9]{1,100})?")
_KEYWORDS = {"true": True, "false": False, "null": None}


def literals_in(text: str) -> dict[str, Any]:
    """The assignments in a file, or in a body in braces. For example, `a = "x"` gives `{"a": "x"}`."""
    with suppress(ValueError, RecursionError):
        if isinstance(document := json.loads(text), dict):
            return document
    root: dict[str, Any] = {}
    open_values: list[dict[str, Any] | list[Any]] = [root]
    key = ""
    for kind, value in _tokens(text.strip().removeprefix("{")):
        if kind == "key":
            key = value
        elif kind == "close":
            del open_values[max(1, len(open_values) - 1) :]
        else:
            _put(open_values[-1], key, value)
            open_values += [value] if kind == "open" else []
            key = ""
    return root


def _put(container: dict[str, Any] | list[Any], key: str, value: Any) -> None:
    """Add a value to a list or a mapping. A repeated key keeps both values, since either may be a secret."""
    if isinstance(container, list):
        container.append(value)
    else:
        container[key] = [container[key], value] if key in container else value


def _tokens(text: str) -> Iterator[tuple[str, Any]]:
    """Pairs of a kind ("key", "value", "open" or "close") and its value. Comments are skipped."""
    for token in _TOKEN.finditer(text):
        if bracket := token["bracket"]:
            yield ("close", None) if bracket in "]}" else ("open", [] if bracket == "[" else {})
        elif token["key"]:
            yield "key", token["word"] or _string(token["string"])
        elif token["word"]:
            yield "value", _word(token["word"])
        elif token["string"] is not None:
            yield "value", _string(token["string"])
        elif token["marker"]:
            yield "value", token["heredoc"]


def _string(source: str) -> str:
    try:
        return unquote(f'"{source}"')
    except ValueError:
        return source


def _word(word: str) -> Any:
    """The value of an unquoted word: a number or a boolean, and None for anything else, such as a reference."""
    if number := _NUMBER.fullmatch(word):
        return float(word) if number[1] else int(word)
    return _KEYWORDS.get(word)
