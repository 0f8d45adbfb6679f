"""The value of a constant HCL expression, such as a module's source or the key in `aws_instance.web["a"]`."""

import json
from contextlib import suppress
from textwrap import dedent
from typing import Any

from tfmend.address import unquote
from tfmend.evidence.config.parsing import Expression, parse_expression
from tfmend.evidence.values import HIDDEN

_KEYWORDS = {"true": True, "false": False, "null": None}


def constant(source: str) -> Any:
    """The value of an argument in either syntax, HCL or JSON. It is HIDDEN if the argument is not a constant."""
    if "${" in source or "%{" in source:  # HCL and its JSON syntax escape these differently
        return HIDDEN
    with suppress(ValueError, RecursionError):
        return json.loads(source)
    with suppress(ValueError, RecursionError):
        return value_of(parse_expression(source))
    return HIDDEN


def value_of(expression: Expression) -> Any:
    """Raises ValueError for an expression that would have to be evaluated, such as `1 + 2` or `var.size`."""
    kind, text, parts = expression
    match kind:
        case "int_lit" | "float_lit":
            return int(text) if text.isdigit() else float(text)
        case "unary_op" if text[0] == "-" and parts[0].kind in ("int_lit", "float_lit"):
            return -value_of(parts[0])
        case "identifier" | "literal_value" if text in _KEYWORDS:
            return _KEYWORDS[text]
        case "string" if all(part.kind == "string_part" for part in parts):
            return unquote(text)
        case "heredoc_template" | "heredoc_template_trim" if "${" not in text and "%{" not in text:
            lines = "".join(text.splitlines(keepends=True)[1:-1])
            return dedent(lines) if kind == "heredoc_template_trim" else lines
        case "tuple":
            return list(map(value_of, parts))
        case "object":
            return {_key(element.parts[0]): value_of(element.parts[1]) for element in parts}
    raise ValueError("not a constant")


def _key(key: Expression) -> str:
    """In `{ size = 1 }` the bare name is the key. In `{ (size) = 1 }` it would have to be evaluated."""
    (inner,) = key.parts
    is_bare = inner.kind in ("identifier", "keyword", "literal_value") and inner.text == key.text
    return inner.text if is_bare else str(value_of(inner))
