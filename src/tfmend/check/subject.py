"""What the rules on a configuration look at: one root module and the modules that it calls."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from tfmend.check.dependents import Dependent, dependents_in
from tfmend.read.config.dependencies import Dependencies, Node, NodeKind
from tfmend.read.config.modules import Calls, Config, Labels, Module
from tfmend.read.engines import EngineVersion


@dataclass(frozen=True)
class Subject:
    config: Config
    engine: EngineVersion = EngineVersion()  # noqa: RUF009
    has_generated_files: bool = False
    """Whether a tool adds files to the root module before the engine reads it."""

    @cached_property
    def modules(self) -> Mapping[Calls, Module]:
        return {calls: self.config.modules[calls] for calls in sorted(self.config.modules)}

    @cached_property
    def dependents(self) -> list[Dependent]:
        found = {module: list(dependents_in(module)) for module in set(self.modules.values())}
        return [each._replace(calls=calls) for calls, module in self.modules.items() for each in found[module]]

    @cached_property
    def created_first(self) -> dict[Node, Node]:
        """For each dependent under create_before_destroy, the nearest block that sets it. No tripwire counts."""
        return origins(self.modules, dict.fromkeys(each.node for each in self.dependents))

    def is_installed(self, calls: Calls) -> bool:
        """Whether init fetched that module, or one that calls it."""
        sources = (self.modules[calls[:depth]].argument(("module", name), "source") for depth, name in enumerate(calls))
        return not all(each.startswith(('"./', '"../', '".\\', '"..\\')) for each in sources)


# MERGED: Where create_before_destroy is in force: on a block that sets it, and on all that such a block depends on.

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
