"""The value of a constant HCL expression, such as a variable's default. Loading its grammar is slow."""

import json
from contextlib import suppress
from typing import Any

from hcl2.parser import parser
from lark import Token, Tree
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
        return _value(next(parser().parse(f"value = {source}\n").find_data("attribute")))
    except (LarkError, ValueError, RecursionError):
        return HIDDEN


def _value(tree: Tree[Token]) -> Any:
    parts = [each for each in tree.children if isinstance(each, Tree) and each.data != "new_line_or_comment"]
    text = "".join(tree.scan_values(lambda each: isinstance(each, Token)))
    match tree.data:
        case "attribute" | "expr_term" | "object_elem_key" if parts:
            return _value(parts[-1])
        case "tuple":
            return list(map(_value, parts))
        case "object":
            return dict(map(_value, parts))
        case "object_elem":
            return str(_value(parts[0])), _value(parts[-1])
        case "string":
            return unquote(text)
        case "identifier":
            return text
        case "int_lit" | "float_lit" | "literal_value":
            return json.loads(text)
    raise ValueError("not a constant")
