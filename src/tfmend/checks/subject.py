"""What the rules on a configuration look at: one root module and the modules that it calls."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from tfmend.checks.create_first import origins
from tfmend.checks.dependents import Dependent, dependents_in
from tfmend.evidence.config.dependencies import Node
from tfmend.evidence.config.modules import Calls, Config, Module
from tfmend.evidence.engines import EngineVersion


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
