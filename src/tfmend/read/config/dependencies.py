"""The engine's graph of what depends on what, by block, worked out only where it is walked."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from enum import Enum, auto
from typing import NamedTuple

from tfmend.read.address import Address, module_calls
from tfmend.read.config.expressions import Mention, mentions, mentions_in, source_of, words_of
from tfmend.read.config.modules import Calls, Labels, Module

_RESOURCES = ("resource", "data", "ephemeral")
_CONSTANT_INDEX = re.compile(r'\[(?:[0-9]+|"[^"$%]*")\]')


class NodeKind(Enum):
    RESOURCE = auto()
    """A managed, data or ephemeral resource."""
    LOCAL = auto()
    VARIABLE = auto()
    OUTPUT = auto()
    PROVIDER = auto()
    START = auto()
    """The count, for_each and depends_on of a module's call, which all in it wait for."""
    END = auto()
    """A module as a whole, which waits for all in it."""


class Node(NamedTuple):
    calls: Calls
    kind: NodeKind
    labels: Labels = ()

    @property
    def block(self) -> str:
        """A resource, as state's `dependencies` spell it."""
        labels = self.labels[1:] if self.labels[0] == "resource" else self.labels
        return "".join(f"module.{each}." for each in self.calls) + ".".join(labels)


def node_of(address: Address) -> Node:
    kind = "resource" if address.mode == "managed" else address.mode
    return Node(module_calls(address.module), NodeKind.RESOURCE, (kind, address.type, address.name))


class Dependencies:
    def __init__(self, modules: Mapping[Calls, Module]) -> None:
        self._modules = modules

    def of(self, node: Node) -> Iterator[Node]:
        """What a node depends on directly. Of a module that is not installed, only the call is known."""
        calls, kind, labels = node
        if kind is NodeKind.START:
            if caller := self._modules.get(calls[:-1]):
                yield from self._passed(calls, ("count", "for_each", "depends_on"))
                yield from self._named(calls[:-1], mentions(caller.lifecycle(("module", calls[-1]), "enabled")))
            if len(calls) > 1:
                yield Node(calls[:-1], NodeKind.START)
            return
        if calls and kind is not NodeKind.PROVIDER:
            yield Node(calls, NodeKind.START)
        if calls in self._modules:
            yield from self._within(calls, kind, labels)

    def walk(self, starts: Iterable[Node], ends_at: Collection[NodeKind] = ()) -> Iterator[tuple[Node, list[Node]]]:
        """The starts and all that they lead to, nearest first, each with what it depends on. It ends at those kinds."""
        pending = list(dict.fromkeys(starts))
        seen = set(pending)
        for node in pending:
            needed = [] if node.kind in ends_at else list(self.of(node))
            yield node, needed
            pending += (each for each in dict.fromkeys(needed) if each not in seen)
            seen.update(needed)

    def behind(self, calls: Calls, found: Iterable[Mention]) -> set[Node]:
        """All that these mentions in one module lead to."""
        return {node for node, _ in self.walk(self._named(calls, found))}

    def used_by(self, node: Node, arguments: Collection[str]) -> list[Node]:
        """The resources whose values reach those arguments of a resource, through locals, variables and outputs."""
        if node.calls not in self._modules:
            return []
        body = self._modules[node.calls].body(node.labels)
        others = tuple({*body.arguments, *(name for name, _ in body.blocks)}.difference(arguments))
        named = self._named(node.calls, mentions_in(body, others))
        reached = self.walk(named, ends_at=(NodeKind.RESOURCE, NodeKind.PROVIDER, NodeKind.START, NodeKind.END))
        return [each for each, _ in reached if each.kind is NodeKind.RESOURCE]

    def _within(self, calls: Calls, kind: NodeKind, labels: Labels) -> Iterator[Node]:
        module = self._modules[calls]
        match kind:
            case NodeKind.RESOURCE:
                yield from self._named(calls, module.mentions(labels))
                provider = "".join(words_of(module.argument(labels, "provider"))[:3])
                yield Node(calls, NodeKind.PROVIDER, (provider or labels[1].partition("_")[0],))
            case NodeKind.OUTPUT:
                yield from self._named(calls, module.mentions(labels))
            case NodeKind.LOCAL:
                yield from self._named(calls, mentions(module.locals.get(labels[0], "")))
            case NodeKind.VARIABLE:
                yield from self._passed(calls, labels)
                yield from self._named(calls, module.mentions(("variable", *labels)))  # by its validation
            case NodeKind.PROVIDER:
                yield from self._configuring(calls, labels[0])
            case NodeKind.END:
                yield from self._everything(calls)

    def _passed(self, calls: Calls, arguments: Iterable[str]) -> Iterator[Node]:
        for name in arguments if calls else ():
            passed = self._modules[calls[:-1]].argument(("module", calls[-1]), name)
            yield from self._named(calls[:-1], mentions(passed))

    def _everything(self, calls: Calls) -> Iterator[Node]:
        module = self._modules[calls]
        for labels in module.blocks:
            match labels:
                case [kind, _, _] if kind in _RESOURCES:
                    yield Node(calls, NodeKind.RESOURCE, labels)
                case ["output", _]:
                    yield Node(calls, NodeKind.OUTPUT, labels)
                case ["variable", name]:
                    yield Node(calls, NodeKind.VARIABLE, (name,))
                case ["module", name]:
                    yield Node((*calls, name), NodeKind.END)

    def _configuring(self, calls: Calls, provider: str) -> Iterator[Node]:
        """A module's own provider block, or else the one that its caller passes or has by that name."""
        name, _, alias = provider.partition(".")
        bodies = [body for _, body in self._modules[calls].each_body(("provider", name))]
        own = [each for each in bodies if source_of(each, "alias").strip('"') == alias]
        for body in own:
            yield from self._named(calls, mentions_in(body))
        if calls and not any(body.blocks or body.arguments.keys() - {"alias"} for body in own):
            passed = self._modules[calls[:-1]].argument(("module", calls[-1]), "providers")
            pairs = dict(re.findall(r'([\w.-]+)"?\s*[=:]\s*([\w.-]+)', passed))
            yield Node(calls[:-1], NodeKind.PROVIDER, (pairs.get(provider, provider),))

    def _named(self, calls: Calls, found: Iterable[Mention]) -> Iterator[Node]:
        module = self._modules[calls]
        for mention in found:
            match mention:
                case ["var", name, *_]:
                    yield Node(calls, NodeKind.VARIABLE, (name,))
                case ["local", name, *_]:
                    yield Node(calls, NodeKind.LOCAL, (name,))
                case ["module", name, *steps] if ("module", name) in module:
                    yield _part_of_module((*calls, name), steps)
                case ["data" | "ephemeral", _, _, *_] if mention[:3] in module:
                    yield Node(calls, NodeKind.RESOURCE, mention[:3])
                case [type_, name, *_] if ("resource", type_, name) in module:
                    yield Node(calls, NodeKind.RESOURCE, ("resource", type_, name))


def _part_of_module(calls: Calls, steps: list[str]) -> Node:
    """The output that the steps name, or the whole module: the engine sees none behind a computed index or splat."""
    if steps and _CONSTANT_INDEX.fullmatch(steps[0]):
        steps = steps[1:]
    if steps and not steps[0].startswith("["):
        return Node(calls, NodeKind.OUTPUT, ("output", steps[0]))
    return Node(calls, NodeKind.END)
