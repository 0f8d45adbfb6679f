"""Parsing one HCL expression with python-hcl2, and getting its value if it is a constant.

python-hcl2 is given only the shape of an expression: `aws_instance.größe[12]` becomes `xxxxxxxxxxxx.xxxxx[00]`. The
text of each part is then taken from the same position in the source. So names in any script work, although
python-hcl2's grammar knows only ASCII, and 10,000 references that differ only in their names need a handful of parses.
"""

import json
import re
from contextlib import suppress
from functools import cache
from textwrap import dedent
from typing import TYPE_CHECKING, Any, NamedTuple

from tfmend.lazy import pattern
from tfmend.read.address import NAME, unquote
from tfmend.read.values import HIDDEN

if TYPE_CHECKING:
    from lark import Token, Tree

# What `_shape` turns into x's: names, but not the `e3` of the number 1e3, and the escapes `$${` and `%%{`. Those
# escapes are plain text, but python-hcl2 refuses them unless a `}` follows.
_WORD = pattern(rf"(?<![0-9]){NAME}|\$\$\{{|%%\{{")
_KEYWORDS = frozenset(("for", "in", "if", "else", "endif", "endfor"))
_ZEROS = str.maketrans("123456789", "0" * 9)
_HEREDOC = pattern(rf"<<-?{NAME}\r?\n")
_OPENING = "value = ("
_CONSTANTS = {"true": True, "false": False, "null": None}


class UnreadableError(ValueError):
    """python-hcl2 refuses the expression, though an engine may accept it. The error never quotes the source."""


class Expression(NamedTuple):
    """An expression or a part of one. `a.b` is a "get_attr_expr_term" of the "identifier" `a` and a "get_attr"."""

    kind: str
    """The name of the rule in python-hcl2's grammar that matched."""
    text: str
    parts: tuple["Expression", ...]


def parse_expression(source: str) -> Expression:
    """The expression's tree, without comments, and without parentheses or a `"${ }"` that only wrap a value."""
    if (tree := _parse(_shape(source))) is None:
        raise UnreadableError("not an expression that can be read")
    try:
        return _expression(tree, f"{_OPENING}{source}\n)")
    except RecursionError:
        raise UnreadableError("nested too deeply") from None


def constant(source: str) -> Any:
    """The value of an argument in HCL or JSON syntax, such as a module's source. HIDDEN if it is not a constant."""
    if "${" in source or "%{" in source:  # HCL and its JSON syntax escape these differently
        return HIDDEN
    with suppress(ValueError, RecursionError):
        return json.loads(source)
    with suppress(ValueError, RecursionError):
        return value_of(parse_expression(source))
    return HIDDEN


def value_of(expression: Expression) -> Any:
    """The value of a constant. Raises ValueError for what would have to be evaluated, such as `1 + 2` or `var.size`."""
    kind, text, parts = expression
    match kind:
        case "int_lit" | "float_lit":
            return int(text) if text.isdigit() else float(text)
        case "unary_op" if text[0] == "-" and parts[0].kind in ("int_lit", "float_lit"):
            return -value_of(parts[0])
        case "identifier" | "literal_value" if text in _CONSTANTS:
            return _CONSTANTS[text]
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


def _shape(source: str) -> str:
    """The source with x's for its names and zeros for its digits, and with every character still at its position."""
    # A heredoc's closing marker must stay different from its other lines, so its ASCII is left alone.
    if _HEREDOC.search(source):
        return "".join(character if character.isascii() else "x" for character in source)
    return _WORD.sub(_blank, source).translate(_ZEROS)


def _blank(word: re.Match[str]) -> str:
    return word[0] if word[0] in _KEYWORDS else "x" * len(word[0])


@cache
def _parse(shape: str) -> "Tree[Token] | None":
    """python-hcl2 parses only whole files, so the expression becomes the one argument of a file."""
    from lark.exceptions import LarkError  # noqa: PLC0415

    from tfmend.grammar import hcl_parser  # noqa: PLC0415

    try:
        (body,) = _branches(hcl_parser()(f"{_OPENING}{shape}\n)"))
        (argument,) = _branches(body)
    except (LarkError, ValueError):
        return None
    return _branches(argument)[-1]


def _branches(tree: "Tree[Token]") -> list["Tree[Token]"]:
    """The children that are neither punctuation nor comments. A token is a string."""
    return [child for child in tree.children if not isinstance(child, str) and child.data != "new_line_or_comment"]


def _expression(tree: "Tree[Token]", source: str) -> Expression:
    parts = tuple([_expression(branch, source) for branch in _branches(tree)])
    if tree.data in ("expr_term", "string_part") and parts:
        return parts[0]
    if tree.data == "string" and [part.kind for part in parts] == ["interpolation"]:
        return parts[0].parts[0]
    return Expression(str(tree.data), source[tree.meta.start_pos : tree.meta.end_pos], parts)


def _key(key: Expression) -> str:
    """In `{ size = 1 }` the bare name is the key. In `{ (size) = 1 }` it would have to be evaluated."""
    (inner,) = key.parts
    is_bare = inner.kind in ("identifier", "keyword", "literal_value") and inner.text == key.text
    return inner.text if is_bare else str(value_of(inner))
