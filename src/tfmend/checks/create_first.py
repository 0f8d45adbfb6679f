"""Where create_before_destroy is in force: on a block that sets it, and on all that such a block depends on."""

from collections.abc import Collection, Iterator, Mapping

from tfmend.evidence.config.dependencies import Dependencies, Node, NodeKind
from tfmend.evidence.config.modules import Calls, Labels, Module

SETTING = "create_before_destroy"


def origins(modules: Mapping[Calls, Module], wanted: Collection[Node]) -> dict[Node, Node]:
    """For each wanted resource that has it, the nearest block that sets it."""
    found = {each: each for each in wanted if _sets_it(modules[each.calls], each.labels)}
    missing = set(wanted) - found.keys()
    if not missing:
        return found
    reached = {each: each for each in _setters(modules)}
    for node, needed in Dependencies(modules).walk(reached):
        for each in needed:
            reached.setdefault(each, reached[node])
        missing.difference_update(needed)
        if not missing:
            break
    return {each: reached[each] for each in wanted if each in reached}


def _setters(modules: Mapping[Calls, Module]) -> Iterator[Node]:
    for calls, module in modules.items():
        yield from (Node(calls, NodeKind.RESOURCE, each) for each in module.resources if _sets_it(module, each))


def _sets_it(module: Module, labels: Labels) -> bool:
    return module.lifecycle(labels, SETTING).strip('"') == "true"
