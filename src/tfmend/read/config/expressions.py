"""Finding the references and the function calls in an expression, without parsing or evaluating it."""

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
"""A reference as a name and the steps into it: `aws_instance.web[0].id` is ("aws_instance", "web", "[0]", "id").

It is found by its look alone, so it can also be something like `rule.port` in a `for` expression.
"""

# In JSON syntax, the strings in these arguments are code with no `${ }` around it.
_HOLD_BARE_CODE = ("depends_on", "provider", "providers", KEYWORD, "type")
ACTION_TRIGGER = "action_trigger"
# A reference in these makes no dependency. ignore_changes names the resource's own attributes. Up to Terraform 1.15 an
# action is a graph node of its own, so the resource that triggers it does not depend on what the action uses.
_NO_DEPENDENCIES = ("ignore_changes", ACTION_TRIGGER)
_NAME = pattern(rf"(?P<name>{NAME})")
# One step of a reference. An index that has brackets inside it ends the reference, and is recorded as `[]`.
_STEP = pattern(rf"\s*+\.\s*+(?:(?P<name>{NAME})|(?P<digits>[0-9]++|\*))|[ \t]*+\[(?:(?P<index>[^\[\]]*+)\])?")


def source_of(body: Body, name: str) -> str:
    """The source of the body's argument, as HCL. Empty if the argument is not set or is null."""
    argument = body.arguments.get(name)
    if argument is None or argument.source == "null":
        return ""
    return as_hcl(argument, name in _HOLD_BARE_CODE)


def as_hcl(argument: Argument, bare: bool = False) -> str:
    """The argument's source as HCL, converted if the file is JSON.

    With `bare`, JSON strings are taken as code, as in depends_on. Otherwise they are templates, and a template that has
    interpolations keeps only those.
    """
    if not argument.is_json:
        return argument.source
    try:
        return _from_json(json.loads(argument.source), bare)
    except RecursionError:
        return "null"


def _from_json(value: Any, bare: bool) -> str:
    if isinstance(value, list):
        return "[" + ", ".join(_from_json(item, bare) for item in value) + "]"
    if isinstance(value, dict):
        pairs = (f"{_from_json(key, bare)} = {_from_json(item, bare)}" for key, item in value.items() if key != "//")
        return "{" + ", ".join(pairs) + "}"
    if not isinstance(value, str):
        return json.dumps(value)
    codes = list(interpolations(value))
    if not codes:
        return value if bare else json.dumps(value)
    return codes[0] if value == f"${{{codes[0]}}}" else '"' + "".join(f"${{{code}}}" for code in codes) + '"'


def words_of(source: str) -> list[str]:
    """The scanner's tokens for an expression. Empty if its brackets do not match."""
    with suppress(UnbalancedError):
        return words(source)
    return []


def without_layout(code: str) -> str:
    """The code with no comments and with one space between tokens, so that reformatting it changes nothing."""
    flattened, waiting = [], words_of(code)[::-1]
    while waiting:
        word = waiting.pop()
        if word[0] in "([{" and len(word) > 1:
            waiting += [word[-1], *words_of(word[1:-1])[::-1], word[0]]
        else:
            flattened.append(word)
    return " ".join(flattened)


def mentions(source: str) -> Iterator[Mention]:
    """Each reference in the code. Comments and the plain text of strings are not searched."""
    for code, position in dotted_names(source):
        steps = [_NAME.match(code, position)]
        while steps[-1] and (step := _STEP.match(code, steps[-1].end())):
            steps.append(step)
        mention = tuple(
            part["name"] or f"[{(part['digits'] or part['index'] or '').strip()}]" for part in steps if part
        )
        if len(mention) > 1:
            yield mention[1:] if mention[0] == "resource" and len(mention) > 2 else mention


def mentions_in(body: Body, without: tuple[str, ...] = ()) -> Iterator[Mention]:
    """Each reference in a body that makes a dependency. `without` names top-level arguments and blocks to skip."""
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
    """The source of each argument, also in nested blocks, except `connection`, which only says how to log in."""
    yield from (source_of(body, name) for name in body.arguments)
    for name, inner in body.blocks:
        yield from sources_in(inner) if name != "connection" else ()
