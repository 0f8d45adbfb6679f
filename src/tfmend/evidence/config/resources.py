"""From a parsed resource block to its triggers and lifecycle facts."""

from collections.abc import Sequence

from tfmend.evidence.config.model import EVERYTHING, KEYWORD, Location, ResourceBlock
from tfmend.evidence.config.references import Step, parse_path, parse_reference
from tfmend.evidence.config.syntax import Block, Body


def resource_block(file: str, block: Block, overrides: Sequence[Block]) -> ResourceBlock | None:
    """None when the block, or an item of its lifecycle lists, cannot be read."""
    body = block.parse()
    if body is None:
        return None
    bodies = [body, *filter(None, (override.parse() for override in overrides))]
    # Both engines ignore a replace_triggered_by in an override file.
    listed = body.lifecycle.arguments.get(KEYWORD)
    try:
        if listed and listed.items is None:
            return None
        triggers = tuple(map(parse_reference, listed.items or ())) if listed else ()
        ignored = _ignored_paths(bodies)
    except ValueError:
        return None
    lifecycle = {name: value for each in bodies for name, value in each.lifecycle.arguments.items()}
    wholly = frozenset(str(path[0]) for path in ignored if len(path) == 1)
    return ResourceBlock(
        location=Location(file, block.line),
        arguments=_arguments(bodies),
        triggers=triggers,
        trigger_location=Location(file, listed.line) if listed else None,
        prevent_destroy="prevent_destroy" in lifecycle and lifecycle["prevent_destroy"].source.strip('"') != "false",
        has_destroy_provisioner=_has_destroy_provisioner(bodies),
        ignored=wholly,
        partly_ignored=frozenset(str(path[0]) for path in ignored) - wholly,
    )


def _arguments(bodies: Sequence[Body]) -> frozenset[str]:
    """Null leaves an argument to the provider, as if it were not written."""
    is_set: dict[str, bool] = {}
    for body in bodies:
        is_set |= {name: argument.source != "null" for name, argument in body.arguments.items()}
    is_set |= {name: True for body in bodies for name, _ in body.blocks}
    return frozenset(name for name in is_set if is_set[name])


def _ignored_paths(bodies: Sequence[Body]) -> list[tuple[Step, ...]]:
    """An override's list takes the place of the one before, unless it is empty. Nothing takes `all` back."""
    written = [found for body in bodies if (found := body.lifecycle.arguments.get("ignore_changes"))]
    if any(each.source.strip('"') == "all" for each in written):
        return [(EVERYTHING,)]
    if any(each.items is None for each in written):
        raise ValueError("not a list")
    return [parse_path(item) for item in next((each.items for each in reversed(written) if each.items), ())]


def _has_destroy_provisioner(bodies: Sequence[Body]) -> bool:
    provisioners = next((found for each in reversed(bodies) if (found := each.nested("provisioner"))), [])
    return any("when" in each.arguments and "destroy" in each.arguments["when"].source for each in provisioners)
