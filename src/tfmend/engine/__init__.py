"""The only place that starts terraform, tofu or terragrunt."""

from importlib import import_module

__all__ = ["Engine", "Exit", "installed_engine"]

# The stand-in imports programs.py before every engine command, so nothing else loads until it is asked for.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from tfmend.engine.commands import Engine, Exit, installed_engine
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(name)
        return getattr(import_module("tfmend.engine.commands"), name)
