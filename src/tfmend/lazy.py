"""What is slow to load and seldom needed, loaded at its first use."""

import re
import sys
from importlib.util import LazyLoader, find_spec, module_from_spec
from typing import TYPE_CHECKING, Any, AnyStr, cast

__all__ = ["module", "nx", "pattern"]


def module(name: str) -> Any:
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
    def __init__(self, source: Any, flags: int) -> None:
        self._arguments = source, flags

    def __getattr__(self, name: str) -> Any:
        vars(self)[name] = found = getattr(re.compile(*self._arguments), name)
        return found


def pattern(source: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Like re.compile. Most patterns are for evidence that a given run does not have."""
    return cast("re.Pattern[AnyStr]", _Pattern(source, flags))
