"""Reading a resource's `lifecycle`, and the references in replace_triggered_by, ignore_changes and `moved` blocks.

Each of those references is a name followed by steps into it, such as `aws_instance.web[0].id`. The `parse_` functions
raise ValueError for any other expression, and its subclass UnreadableError if python-hcl2 cannot parse the text at all.
"""

from contextlib import suppress
from functools import cache

from tfmend.read.address import parse_address, parse_module, quote
from tfmend.read.config.parsing import Expression, parse_expression, value_of
from tfmend.read.config.resource_block import EVERYTHING, KEYWORD, Index, Location, Reference, ResourceBlock
from tfmend.read.config.syntax import Argument, Body

Step = str | int | Index

_OWN_KEYS = ([("each", True), ("key", True)], [("count", True), ("index", True)])
_MAX_INDEX = 10**18


def resource_block(location: Location, body: Body, text: str) -> ResourceBlock:
    """The facts about a resource, from its body with overrides merged in.

    Raises ValueError if its replace_triggered_by or its ignore_changes cannot be read.
    """
    lifecycle = body.lifecycle.arguments
    triggered_by, ignore_changes = lifecycle.get(KEYWORD), lifecycle.get("ignore_changes")
    triggers = tuple(map(parse_reference, _items(triggered_by)))
    ignored = (
        [(EVERYTHING,)] if ignore_changes and is_all(ignore_changes) else list(map(parse_path, _items(ignore_changes)))
    )
    wholly_ignored = frozenset(str(path[0]) for path in ignored if len(path) == 1)
    return ResourceBlock(
        location=location,
        arguments=_arguments(body),
        triggers=triggers,
        trigger_location=Location(location.file, triggered_by.line) if triggered_by else None,
        prevent_destroy="prevent_destroy" in lifecycle and lifecycle["prevent_destroy"].source.strip('"') != "false",
        has_destroy_provisioner=any(map(_runs_at_destroy, body.nested("provisioner"))),
        ignored=wholly_ignored,
        partly_ignored=frozenset(str(path[0]) for path in ignored) - wholly_ignored,
        text=text,
    )


def is_all(ignore_changes: Argument) -> bool:
    return ignore_changes.source.strip('"') == "all"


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
    """The `from` or `to` of a moved block, in the spelling that `Address` prints for it."""
    text = "".join(
        f".{step}" if dotted else f"[{quote(step) if isinstance(step, str) else step}]"
        for step, dotted in _steps(_parse_item(source))
    ).removeprefix(".")
    with suppress(ValueError):
        return str(parse_address(text))
    return parse_module(text)


def _parse_item(source: str) -> Expression:
    """Parse one reference. In JSON syntax it may be the template `${aws_instance.web}`, given here without quotes."""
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
    """The value of an index, which must be a constant, `each.key` or `count.index`."""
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


def _items(argument: Argument | None) -> tuple[str, ...]:
    items = argument.items if argument else ()
    if items is None:
        raise ValueError("not a list")
    return items


def _arguments(body: Body) -> frozenset[str]:
    """The names of the arguments and nested blocks that are set. An argument that is null counts as not set."""
    names = frozenset(name for name, argument in body.arguments.items() if argument.source != "null")
    return names.union(name for name, _ in body.blocks)


def _runs_at_destroy(provisioner: Body) -> bool:
    return "when" in provisioner.arguments and "destroy" in provisioner.arguments["when"].source
