"""The engine's dependency graph, rebuilt from the configuration with one node for each block, not each instance.

A node's edges are worked out only when a walk reaches it, so the rest of the configuration is never parsed.
"""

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
    """The count, for_each and depends_on of a module call. Everything in the module depends on this node."""
    END = auto()
    """A module as a whole. This node depends on everything in the module."""


class Node(NamedTuple):
    calls: Calls
    kind: NodeKind
    labels: Labels = ()
    """The block's labels for a resource or an output, and only the name for a local, a variable or a provider."""

    @property
    def block(self) -> str:
        """A resource node's address, as the `dependencies` in a state spell it."""
        labels = self.labels[1:] if self.labels[0] == "resource" else self.labels
        return "".join(f"module.{call}." for call in self.calls) + ".".join(labels)


def node_of(address: Address) -> Node:
    kind = "resource" if address.mode == "managed" else address.mode
    return Node(module_calls(address.module), NodeKind.RESOURCE, (kind, address.type, address.name))


class Dependencies:
    def __init__(self, modules: Mapping[Calls, Module]) -> None:
        self._modules = modules

    def of(self, node: Node) -> Iterator[Node]:
        """What a node depends on directly. For a module that is not installed, only its call is known."""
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
        """The starts and everything that they depend on, nearest first, each with its direct dependencies.

        The walk does not go beyond a node whose kind is in `ends_at`.
        """
        pending = list(dict.fromkeys(starts))
        seen = set(pending)
        for node in pending:
            needed = [] if node.kind in ends_at else list(self.of(node))
            yield node, needed
            pending += (dependency for dependency in dict.fromkeys(needed) if dependency not in seen)
            seen.update(needed)

    def behind(self, calls: Calls, references: Iterable[Mention]) -> set[Node]:
        """Every node that these references in one module lead to, directly or not."""
        return {node for node, _ in self.walk(self._named(calls, references))}

    def used_by(self, node: Node, arguments: Collection[str]) -> list[Node]:
        """The resources whose values flow into these arguments of `node`, also through locals and modules."""
        if node.calls not in self._modules:
            return []
        body = self._modules[node.calls].body(node.labels)
        others = tuple({*body.arguments, *(name for name, _ in body.blocks)}.difference(arguments))
        named = self._named(node.calls, mentions_in(body, others))
        reached = self.walk(named, ends_at=(NodeKind.RESOURCE, NodeKind.PROVIDER, NodeKind.START, NodeKind.END))
        return [source for source, _ in reached if source.kind is NodeKind.RESOURCE]

    def _within(self, calls: Calls, kind: NodeKind, labels: Labels) -> Iterator[Node]:
        """The dependencies that come from the node's own code."""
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
        """What these arguments of a module's call refer to, in the calling module."""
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
        """What a provider configuration, such as `aws.west`, depends on in a module.

        That is what the module's own provider block refers to. If no block there configures the provider, it is the
        configuration that the caller passes in `providers`, or else the caller's configuration of the same name.
        """
        name, _, alias = provider.partition(".")
        bodies = [body for _, body in self._modules[calls].unmerged_bodies(("provider", name))]
        matching = [body for body in bodies if source_of(body, "alias").strip('"') == alias]
        for body in matching:
            yield from self._named(calls, mentions_in(body))
        if calls and not any(body.blocks or body.arguments.keys() - {"alias"} for body in matching):
            passed = self._modules[calls[:-1]].argument(("module", calls[-1]), "providers")
            pairs = dict(re.findall(r'([\w.-]+)"?\s*[=:]\s*([\w.-]+)', passed))
            yield Node(calls[:-1], NodeKind.PROVIDER, (pairs.get(provider, provider),))

    def _named(self, calls: Calls, references: Iterable[Mention]) -> Iterator[Node]:
        """The nodes that these references name directly."""
        module = self._modules[calls]
        for mention in references:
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
    """The node for a reference to a module: the output that the steps name, or else the whole module.

    After a computed index or a splat, as in `module.a[var.i].id`, the engine depends on the whole module.
    """
    if steps and _CONSTANT_INDEX.fullmatch(steps[0]):
        steps = steps[1:]
    if steps and not steps[0].startswith("["):
        return Node(calls, NodeKind.OUTPUT, ("output", steps[0]))
    return Node(calls, NodeKind.END)
