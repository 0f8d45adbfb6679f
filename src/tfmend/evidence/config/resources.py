"""From a parsed resource block to its triggers and lifecycle facts."""

from tfmend.evidence.config.model import EVERYTHING, KEYWORD, Location, ResourceBlock
from tfmend.evidence.config.references import parse_path, parse_reference
from tfmend.evidence.config.syntax import Argument, Body


def resource_block(location: Location, body: Body, text: str) -> ResourceBlock:
    """The facts in a merged body. Raises ValueError when one of its lifecycle lists cannot be read."""
    lifecycle = body.lifecycle.arguments
    listed, ignoring = lifecycle.get(KEYWORD), lifecycle.get("ignore_changes")
    triggers = tuple(map(parse_reference, _items(listed)))
    ignored = [(EVERYTHING,)] if ignoring and is_all(ignoring) else list(map(parse_path, _items(ignoring)))
    wholly = frozenset(str(path[0]) for path in ignored if len(path) == 1)
    return ResourceBlock(
        location=location,
        arguments=_arguments(body),
        triggers=triggers,
        trigger_location=Location(location.file, listed.line) if listed else None,
        prevent_destroy="prevent_destroy" in lifecycle and lifecycle["prevent_destroy"].source.strip('"') != "false",
        has_destroy_provisioner=any(map(_runs_at_destroy, body.nested("provisioner"))),
        ignored=wholly,
        partly_ignored=frozenset(str(path[0]) for path in ignored) - wholly,
        text=text,
    )


def is_all(ignore_changes: Argument) -> bool:
    return ignore_changes.source.strip('"') == "all"


def _items(argument: Argument | None) -> tuple[str, ...]:
    items = argument.items if argument else ()
    if items is None:
        raise ValueError("not a list")
    return items


def _arguments(body: Body) -> frozenset[str]:
    """The names that it sets. Null leaves an argument to the provider, as if it were not written."""
    names = frozenset(name for name, each in body.arguments.items() if each.source != "null")
    return names.union(name for name, _ in body.blocks)


def _runs_at_destroy(provisioner: Body) -> bool:
    return "when" in provisioner.arguments and "destroy" in provisioner.arguments["when"].source
