"""What an expression refers to, without evaluating it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tfmend.address import NAME
from tfmend.evidence.config.syntax import Argument
from tfmend.evidence.config.tokens import UnbalancedError, interpolations, words

Mention = tuple[str, ...]
"""A name and the steps into it. An index keeps its brackets."""

_NAME = re.compile(NAME)


def as_hcl(argument: Argument, bare: bool = False) -> str:
    """In JSON syntax, the strings of a `bare` argument such as depends_on are code, and all others are templates."""
    if not argument.is_json:
        return argument.source
    try:
        return _from_json(json.loads(argument.source), bare)
    except RecursionError:
        return "null"


def _from_json(value: Any, bare: bool) -> str:
    if isinstance(value, list):
        return "[" + ", ".join(_from_json(each, bare) for each in value) + "]"
    if isinstance(value, dict):
        pairs = (f"{_from_json(key, bare)} = {_from_json(each, bare)}" for key, each in value.items() if key != "//")
        return "{" + ", ".join(pairs) + "}"
    if not isinstance(value, str):
        return json.dumps(value)
    codes = list(interpolations(value))
    if not codes:
        return value if bare else json.dumps(value)
    return codes[0] if value == f"${{{codes[0]}}}" else '"' + "".join(f"${{{code}}}" for code in codes) + '"'


def words_of(source: str) -> list[str]:
    """None of them, where the brackets do not match."""
    with suppress(UnbalancedError):
        return words(source)
    return []


def mentions(source: str) -> Iterator[Mention]:
    """Each `name.step...` in code. Comments and the plain text of strings hold none."""
    pending = [source]
    while pending:
        row = words_of(pending.pop())
        for index, token in enumerate(row):
            if token[0] in "([{":
                pending.append(token[1:-1])
            elif token[0] == '"' or token.startswith("<<"):
                pending.extend(interpolations(token))
            elif row[index + 1 : index + 2] == ["."] and row[index - 1 : index] != ["."] and _NAME.fullmatch(token):
                yield _chain(row, index)


def _chain(row: list[str], index: int) -> Mention:
    steps = [row[index]]
    index += 1
    while index < len(row):
        if row[index][0] == "[":
            steps.append("[" + row[index][1:-1].strip() + "]")
        elif row[index] == "." and index + 1 < len(row) and row[index + 1] != ".":
            index += 1
            steps.append(row[index] if _NAME.fullmatch(row[index]) else f"[{row[index]}]")
        else:
            break
        index += 1
    return tuple(steps[1:] if steps[0] == "resource" and len(steps) > 2 else steps)
