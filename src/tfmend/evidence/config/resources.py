"""From a parsed resource block to its triggers and lifecycle facts."""

import re
from collections.abc import Sequence

from tfmend.address import NAME, QUOTED, unquote
from tfmend.evidence.config.model import Index, Location, Reference, ResourceBlock
from tfmend.evidence.config.syntax import Argument, Block, Body

_OWN_KEY = r"each\.key|count\.index"
_STEP = re.compile(
    rf"""\s*+(?: \.\s*+({NAME}) | \.([0-9]+)
       | \[\s*+(?: ([0-9]+) | (?:{_OWN_KEY}|"\$\{{\s*+(?:{_OWN_KEY})\s*+\}}") | ({QUOTED}) )\s*+\] )""",
    re.VERBOSE,
)
_START = re.compile(rf"({NAME})\s*+\.\s*+({NAME})")


def resource_block(file: str, block: Block, overrides: Sequence[Block]) -> ResourceBlock | None:
    """None when the block, or one of its triggers, cannot be read."""
    body = block.parse()
    if body is None:
        return None
    bodies = [body, *filter(None, (override.parse() for override in overrides))]
    # Both engines ignore a replace_triggered_by in an override file.
    listed = _lifecycle([body]).get("replace_triggered_by")
    try:
        if listed and listed.items is None:
            return None
        triggers = tuple(map(parse_reference, listed.items or ())) if listed else ()
    except ValueError:
        return None
    lifecycle = _lifecycle(bodies)
    return ResourceBlock(
        location=Location(file, block.line),
        arguments=frozenset(name for each in bodies for name in (*each.arguments, *dict(each.blocks))),
        triggers=triggers,
        trigger_location=Location(file, listed.line) if listed else None,
        prevent_destroy="prevent_destroy" in lifecycle and lifecycle["prevent_destroy"].source.strip('"') != "false",
        has_destroy_provisioner=_has_destroy_provisioner(bodies),
    )


def _has_destroy_provisioner(bodies: Sequence[Body]) -> bool:
    provisioners = next((found for each in reversed(bodies) if (found := _nested(each, "provisioner"))), [])
    return any("when" in each.arguments and "destroy" in each.arguments["when"].source for each in provisioners)


def _lifecycle(bodies: Sequence[Body]) -> dict[str, Argument]:
    blocks = [inner for body in bodies for inner in _nested(body, "lifecycle")]
    return {name: value for inner in blocks for name, value in inner.arguments.items()}


def _nested(body: Body, name: str) -> list[Body]:
    return [inner for inner_name, inner in body.blocks if inner_name == name]


def parse_reference(source: str) -> Reference:
    if source.startswith("${") and source.endswith("}"):  # as JSON syntax may write it
        source = source[2:-1]
    source = source.strip("() \t\r\n")
    start = _START.match(source)
    if not start:
        raise ValueError("not a reference")
    steps: list[str | int | Index] = []
    dotted: list[bool] = []
    keyed, position = False, start.end()
    while position < len(source):
        step = _STEP.match(source, position)
        if not step:
            raise ValueError("not a reference")
        attribute, dotted_number, number, quoted = step.groups()
        dotted.append(bool(attribute))
        keyed |= not steps and not attribute
        if digits := dotted_number or number:
            steps.append(int(digits))
        else:
            steps.append(attribute or (unquote(quoted) if quoted else Index.OWN_KEY))
        position = step.end()
    return Reference(start[1], start[2], steps[0] if keyed else None, tuple(steps[keyed:]), tuple(dotted[keyed + 1 :]))
