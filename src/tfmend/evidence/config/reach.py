"""The code and the root variables that decide an argument's value, apart from other managed resources."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from tfmend.address import OUTPUT, Address, module_calls
from tfmend.evidence.config.expressions import (
    Mention,
    functions_in,
    mentions,
    mentions_in,
    source_of,
    sources_in,
    without_layout,
)
from tfmend.evidence.config.modules import Calls, Config, Labels, Module

VOLATILE = ("timestamp", "plantimestamp", "uuid", "bcrypt")


class Reach(NamedTuple):
    code: tuple[str, ...]
    """The code, without layout and comments. Equal for two configurations if nothing that it reaches was edited."""
    variables: frozenset[str]
    functions: frozenset[str]

    @property
    def is_volatile(self) -> bool:
        """Whether its value differs in every plan, with nothing edited."""
        return not self.functions.isdisjoint(VOLATILE)


class _Place(NamedTuple):
    calls: Calls
    labels: Labels
    name: str = ""
    """An argument or a nested block. Empty for the whole block."""


class Reaches:
    def __init__(self, config: Config) -> None:
        self._modules = config.modules
        self._from = cache(self._follow)

    def of(self, address: Address, argument: str = "") -> Reach | None:
        """The instance's whole block, and what that argument reaches. None where some of it was not read."""
        kind = "resource" if address.mode == "managed" else address.mode
        labels = (OUTPUT, address.name) if address.type == OUTPUT else (kind, address.type, address.name)
        return self._from(_Place(module_calls(address.module), labels, argument))

    def of_providers(self) -> frozenset[str]:
        """The root variables that any provider block reaches."""
        blocks = ((calls, labels) for calls, each in self._modules.items() for labels in each.blocks)
        found = (self._from(_Place(calls, labels)) for calls, labels in blocks if labels[0] == "provider")
        return frozenset(name for each in found if each for name in each.variables)

    def _follow(self, start: _Place) -> Reach | None:
        places, seen, code, functions = [start], {start}, [], set[str]()
        for place in places:
            declared = self._modules.get(place.calls)
            if declared is None or not declared.is_sound(place.labels):
                return None
            code += _code(declared, place._replace(name="") if place is start else place)
            functions.update(name for source in _sources(declared, place) for name in functions_in(source))
            for mention in _mentions(declared, place):
                new = [each for each in self._meant_by(mention, place) if each not in seen]
                seen.update(new)
                places += new
        variables = frozenset(each.labels[1] for each in places if each.labels[0] == "variable" and not each.calls)
        return Reach(tuple(code), variables, frozenset(functions))

    def _meant_by(self, mention: Mention, place: _Place) -> Iterator[_Place]:
        calls = place.calls
        match mention:
            case ("local", name, *_):
                yield _Place(calls, ("locals",), name)
            case ("var", name, *_):
                yield from (_Place(calls, ("variable", name), each) for each in ("default", "type"))
                if calls:
                    yield _Place(calls[:-1], ("module", calls[-1]), name)
            case ("each", *_):
                yield place._replace(name="for_each")
            case ("data", type_, name, *_):
                yield _Place(calls, ("data", type_, name))
            case ("module", name, *steps):
                inner = self._modules.get((*calls, name))
                outputs = inner.names("output") if inner else [""]
                for output in [each for each in steps[:2] if each in outputs][:1] or sorted(outputs):
                    yield _Place((*calls, name), ("output", output), "value")


def _code(declared: Module, place: _Place) -> list[str]:
    if not place.name:
        return list(map(without_layout, declared.texts(place.labels)))
    argument = declared.body(place.labels).arguments.get(place.name)
    return [without_layout(argument.source) if argument else ""]


def _sources(declared: Module, place: _Place) -> Iterable[str]:
    body = declared.body(place.labels)
    if not place.name:
        return sources_in(body)
    return (source_of(body, place.name), *(source for inner in body.nested(place.name) for source in sources_in(inner)))


def _mentions(declared: Module, place: _Place) -> Iterable[Mention]:
    if place.labels[0] == "provider":  # several blocks may share its labels
        return (each for _, body in declared.each_body(place.labels) for each in mentions_in(body))
    body = declared.body(place.labels)
    if not place.name:
        return mentions_in(body)
    nested = (each for inner in body.nested(place.name) for each in mentions_in(inner))
    return (*mentions(source_of(body, place.name)), *nested)
