"""The literal values in HCL or JSON, for finding secrets.

A parser would refuse a damaged file, whose secrets matter as much, and would quote it in its error. This never fails.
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
    """The assignments of a file, or of a body in braces."""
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
    if isinstance(container, list):
        container.append(value)
    else:
        container[key] = [container[key], value] if key in container else value


def _tokens(text: str) -> Iterator[tuple[str, Any]]:
    for found in _TOKEN.finditer(text):
        if bracket := found["bracket"]:
            yield ("close", None) if bracket in "]}" else ("open", [] if bracket == "[" else {})
        elif found["key"]:
            yield "key", found["word"] or _string(found["string"])
        elif found["word"]:
            yield "value", _word(found["word"])
        elif found["string"] is not None:
            yield "value", _string(found["string"])
        elif found["marker"]:
            yield "value", found["heredoc"]


def _string(source: str) -> str:
    try:
        return unquote(f'"{source}"')
    except ValueError:
        return source


def _word(word: str) -> Any:
    if number := _NUMBER.fullmatch(word):
        return float(word) if number[1] else int(word)
    return _KEYWORDS.get(word)
