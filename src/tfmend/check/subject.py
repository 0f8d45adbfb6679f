"""What the rules look at: one root module with the modules that it calls, and where create_before_destroy applies."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from tfmend.check.dependents import Dependent, dependents_in
from tfmend.read.config.dependencies import Dependencies, Node, NodeKind
from tfmend.read.config.modules import Calls, Config, Labels, Module
from tfmend.read.engines import EngineVersion

_SETTING = "create_before_destroy"


@dataclass(frozen=True)
class Subject:
    """One root module to check, with the facts that several rules need, each worked out once."""

    config: Config
    engine: EngineVersion = EngineVersion()  # noqa: RUF009
    has_generated_files: bool = False
    """Whether a tool such as Terragrunt adds files to the root module before the engine reads it."""

    @cached_property
    def modules(self) -> Mapping[Calls, Module]:
        """Each module by the names of the calls that lead to it, such as ("app", "db"). The root module's key is ()."""
        return {calls: self.config.modules[calls] for calls in sorted(self.config.modules)}

    @cached_property
    def dependents(self) -> list[Dependent]:
        """Every block with replace_triggered_by, once for each call of its module."""
        by_module = {module: list(dependents_in(module)) for module in set(self.modules.values())}
        return [
            dependent._replace(calls=calls) for calls, module in self.modules.items() for dependent in by_module[module]
        ]

    @cached_property
    def create_before_destroy_origins(self) -> dict[Node, Node]:
        """The dependents to which create_before_destroy applies, each with the nearest block that sets it.

        Tripwires set it too, but do not count, or a tripwire would become its own reason to exist.
        """
        return _origins(self.modules, dict.fromkeys(dependent.node for dependent in self.dependents))

    def is_installed(self, calls: Calls) -> bool:
        """Whether `init` downloaded that module, or one that calls it, so that it is not the user's to edit."""
        sources = (self.modules[calls[:depth]].argument(("module", name), "source") for depth, name in enumerate(calls))
        return not all(source.startswith(('"./', '"../', '".\\', '"..\\')) for source in sources)


def _origins(modules: Mapping[Calls, Module], wanted: Collection[Node]) -> dict[Node, Node]:
    """For each wanted resource to which create_before_destroy applies, the nearest block that sets it.

    The engine applies the setting to the block that sets it, and to everything that this block depends on.
    """
    set_directly = {node: node for node in wanted if _sets_it(modules[node.calls], node.labels)}
    missing = set(wanted) - set_directly.keys()
    if not missing:
        return set_directly
    origin_of = {setter: setter for setter in _setters(modules)}
    for node, dependencies in Dependencies(modules).walk(origin_of):
        for dependency in dependencies:
            origin_of.setdefault(dependency, origin_of[node])
        missing.difference_update(dependencies)
        if not missing:
            break
    return {node: origin_of[node] for node in wanted if node in origin_of}


def _setters(modules: Mapping[Calls, Module]) -> Iterator[Node]:
    for calls, module in modules.items():
        yield from (Node(calls, NodeKind.RESOURCE, labels) for labels in module.resources if _sets_it(module, labels))


def _sets_it(module: Module, labels: Labels) -> bool:
    return module.lifecycle(labels, _SETTING).strip('"') == "true"
