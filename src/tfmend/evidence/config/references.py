"""The items of replace_triggered_by and ignore_changes, and the addresses in `moved`: a name, then steps into it.

Each function raises ValueError for any other expression, and its subclass UnreadableError if python-hcl2 refuses it.
"""

from contextlib import suppress
from functools import cache

from tfmend.address import parse_address, parse_module, quote
from tfmend.evidence.config.constants import value_of
from tfmend.evidence.config.model import Index, Reference
from tfmend.evidence.config.parsing import Expression, parse_expression

Step = str | int | Index

_OWN_KEYS = ([("each", True), ("key", True)], [("count", True), ("index", True)])
_MAX_INDEX = 10**18


@cache
def parse_reference(source: str) -> Reference:
    """An item of replace_triggered_by, such as `aws_instance.web[each.key].id`."""
    steps = _steps(_parse_item(source))
    if len(steps) > 2 and steps[0][0] == "resource" and steps[2][1]:
        del steps[0]
    if len(steps) < 2 or not steps[1][1]:
        raise ValueError("not a reference")
    keyed = len(steps) > 2 and not steps[2][1]
    path = steps[2 + keyed :]
    return Reference(
        str(steps[0][0]),
        str(steps[1][0]),
        steps[2][0] if keyed else None,
        tuple(step for step, _ in path),
        tuple(dotted for _, dotted in path[1:]),
    )


@cache
def parse_path(source: str) -> tuple[Step, ...]:
    """An item of ignore_changes, such as `tags["Name"]`. Terraform 0.11 put it in quotes, which still works."""
    item = _parse_item(source)
    if item.kind == "string":
        item = _parse_item(value_of(item))
    return tuple(step for step, _ in _steps(item))


@cache
def parse_endpoint(source: str) -> str:
    """The `from` or `to` of a moved block, spelt as a state spells that resource, instance or module."""
    text = "".join(
        f".{step}" if dotted else f"[{quote(step) if isinstance(step, str) else step}]"
        for step, dotted in _steps(_parse_item(source))
    ).removeprefix(".")
    with suppress(ValueError):
        return str(parse_address(text))
    return parse_module(text)


def _parse_item(source: str) -> Expression:
    """JSON syntax may write an item as the template `${aws_instance.web}`, which comes here without its quotes."""
    return parse_expression(f'"{source.strip()}"' if source.lstrip().startswith("${") else source)


def _steps(expression: Expression) -> list[tuple[Step, bool]]:
    """Each step, and whether it is a bare name. `a.b["c"]` gives ("a", True), ("b", True) and ("c", False)."""
    match expression:
        case Expression("identifier" | "literal_value", name):
            return [(name, True)]
        case Expression("get_attr_expr_term", _, (before, attribute)):
            return [*_steps(before), (attribute.parts[0].text, True)]
        case Expression("index_expr_term", _, (before, Expression("short_index", text))):  # the `.0` in `a.b.0`
            return [*_steps(before), (int(text[1:]), False)]
        case Expression("index_expr_term", _, (before, index)):
            return [*_steps(before), (_index(index.parts[0]), False)]
    raise ValueError("not a reference")


def _index(expression: Expression) -> Step:
    if expression.kind == "get_attr_expr_term" and _steps(expression) in _OWN_KEYS:
        return Index.OWN_KEY
    with suppress(ValueError):
        match value_of(expression):
            case str(key):
                return key
            case bool():  # The engines convert it to a string.
                return expression.text
            case int(number) | float(number) if 0 <= number < _MAX_INDEX and number == int(number):
                return int(number)
    raise ValueError("not a reference")
