"""Modules and regular expressions that are loaded at their first use, so that tfmend starts quickly."""

import re
import sys
from importlib.util import LazyLoader, find_spec, module_from_spec
from typing import TYPE_CHECKING, Any, AnyStr, cast

__all__ = ["module", "nx", "pattern"]


def module(name: str) -> Any:
    """Like `import_module`, but the module's code runs only when one of its attributes is first read."""
    if name not in sys.modules and (spec := find_spec(name)) and spec.loader:
        spec.loader = LazyLoader(spec.loader)
        sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


if TYPE_CHECKING:
    import networkx as nx
else:
    nx = module("networkx")  # importing it takes half as long as a whole small analysis


class _Pattern:
    """Stands in for a compiled pattern. It compiles on demand, and keeps each attribute that it was asked for."""

    def __init__(self, source: Any, flags: int) -> None:
        self._arguments = source, flags

    def __getattr__(self, name: str) -> Any:
        vars(self)[name] = attribute = getattr(re.compile(*self._arguments), name)
        return attribute


def pattern(source: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Like `re.compile`, but compiles at first use. Most patterns are for input that a given command never reads."""
    return cast("re.Pattern[AnyStr]", _Pattern(source, flags))
