"""What an expression refers to, without evaluating it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tfmend.lazy import pattern
from tfmend.read.address import NAME
from tfmend.read.config.resource_block import KEYWORD
from tfmend.read.config.scanner import UnbalancedError, dotted_names, interpolations, words
from tfmend.read.config.syntax import Argument, Body

Mention = tuple[str, ...]
"""A name and the steps into it. An index keeps its brackets."""

_BARE = ("depends_on", "provider", "providers", KEYWORD, "type")
ACTION_TRIGGER = "action_trigger"
# Up to Terraform 1.15 an action is a node of its own, so what it uses is no dependency of its caller.
_NO_DEPENDENCIES = ("ignore_changes", ACTION_TRIGGER)
_NAME = pattern(rf"(?P<name>{NAME})")
# An index with brackets inside ends the steps, and shows as `[]`.
_STEP = pattern(rf"\s*+\.\s*+(?:(?P<name>{NAME})|(?P<digits>[0-9]++|\*))|[ \t]*+\[(?:(?P<index>[^\[\]]*+)\])?")


def source_of(body: Body, name: str) -> str:
    argument = body.arguments.get(name)
    if argument is None or argument.source == "null":
        return ""
    return as_hcl(argument, name in _BARE)


def as_hcl(argument: Argument, bare: bool = False) -> str:
    """The argument as HCL. In JSON, strings are code in a `bare` one such as depends_on, and else templates."""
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
    """The tokens of an expression, or none where the brackets do not match."""
    with suppress(UnbalancedError):
        return words(source)
    return []


def without_layout(code: str) -> str:
    """The code with no comments, and one space between tokens."""
    found, waiting = [], words_of(code)[::-1]
    while waiting:
        word = waiting.pop()
        if word[0] in "([{" and len(word) > 1:
            waiting += [word[-1], *words_of(word[1:-1])[::-1], word[0]]
        else:
            found.append(word)
    return " ".join(found)


def mentions(source: str) -> Iterator[Mention]:
    """Each `name.step...` in code. Comments and the plain text of strings hold none."""
    for code, position in dotted_names(source):
        steps = [_NAME.match(code, position)]
        while steps[-1] and (step := _STEP.match(code, steps[-1].end())):
            steps.append(step)
        found = tuple(each["name"] or f"[{(each['digits'] or each['index'] or '').strip()}]" for each in steps if each)
        if len(found) > 1:
            yield found[1:] if found[0] == "resource" and len(found) > 2 else found


def mentions_in(body: Body, without: tuple[str, ...] = ()) -> Iterator[Mention]:
    """Each mention in a body. `without` names arguments and nested blocks of the top level to skip."""
    without += _NO_DEPENDENCIES
    for name in body.arguments:
        if name not in without:
            yield from mentions(source_of(body, name))
    for name, inner in body.blocks:
        if name not in without:
            yield from mentions_in(inner)


def calls_in(source: str) -> Iterator[tuple[str, str]]:
    """The name and the arguments of each function that the code calls, also inside a template."""
    pending = [source]
    while pending:
        words = words_of(pending.pop())
        for word, following in zip(words, [*words[1:], ""], strict=False):
            if word[0] in "([{":
                pending.append(word[1:-1])
            elif word.startswith(('"', "<<")):
                pending += interpolations(word)
            elif following.startswith("("):
                yield word, following[1:-1]


def sources_in(body: Body) -> Iterator[str]:
    """The source of each argument, also in nested blocks. A connection block only says how to log in."""
    yield from (source_of(body, name) for name in body.arguments)
    for name, inner in body.blocks:
        yield from sources_in(inner) if name != "connection" else ()
