"""The resource blocks that have replace_triggered_by, with each item of the list as it is written.

Unlike read/config/, this keeps the items that the engine would refuse, and each item's line, so that the rules can
report them. `spelt` writes a reference back as HCL, for messages and tripwires.
"""

from collections.abc import Iterator
from typing import NamedTuple

from tfmend.check.finding import Finding, Fix, Rule, Severity
from tfmend.check.repetition import Repetition, repetition_of
from tfmend.read.address import Address
from tfmend.read.config.dependencies import Node, NodeKind
from tfmend.read.config.expressions import as_hcl, words_of
from tfmend.read.config.modules import Calls, Labels, Module, is_override
from tfmend.read.config.parsing import UnreadableError
from tfmend.read.config.references import Step, parse_reference
from tfmend.read.config.resource_block import KEYWORD, Index, Location, Reference
from tfmend.read.config.syntax import Argument


class Item(NamedTuple):
    """One entry of a replace_triggered_by list, such as `aws_instance.web[count.index].id`."""

    location: Location
    source: str
    reference: Reference | None
    """What the item refers to. None if it is not a name followed by attributes and indexes, as a function call is not.
    """
    is_listed: bool = True
    """False if replace_triggered_by is not a literal list. This item is then its whole value."""
    is_readable: bool = True
    """False if python-hcl2 refuses the item. The engine may accept it all the same, so no rule can judge it."""


class Dependent(NamedTuple):
    """A resource block that has replace_triggered_by, in one call of its module."""

    calls: Calls
    """The names of the module calls that lead to the block. Empty in the root module."""
    module: Module
    labels: Labels
    items: tuple[Item, ...]
    overriding: tuple[Item, ...]
    """The items in override files, which the engine ignores."""

    @property
    def block(self) -> Address:
        return block_address(self.calls, self.labels)

    @property
    def node(self) -> Node:
        return Node(self.calls, NodeKind.RESOURCE, self.labels)

    @property
    def repetition(self) -> Repetition:
        return repetition_of(self.module, self.labels)

    def spelt(self, reference: Reference) -> str:
        """The reference as HCL, with each.key or count.index as fits this block."""
        return spelt(reference, self.repetition.own_key)

    def triggers(self) -> Iterator[tuple[Item, Reference]]:
        """The items that name another resource of the same module, each with its reference."""
        for item in self.items:
            if item.reference and item.reference.labels in self.module and item.reference.labels != self.labels:
                yield item, item.reference

    def finding(self, rule: Rule, severity: Severity, item: Item, message: str, fix: Fix) -> Finding:
        return Finding(rule, severity, self.block, item.location, message, fix)


def dependents_in(module: Module) -> Iterator[Dependent]:
    """The module's dependents, with `calls` left empty for the caller to fill in."""
    for labels in module.resources:
        if any(KEYWORD in text for text in module.texts(labels)):
            items: list[Item] = []
            overriding: list[Item] = []
            for file, body in module.unmerged_bodies(labels):
                if argument := body.lifecycle.arguments.get(KEYWORD):
                    (overriding if is_override(file) else items).extend(_items(file, argument))
            if not all(item.is_readable for item in items):
                module.unparsed_blocks.add(module.location(labels))
            if items or overriding:
                yield Dependent((), module, labels, tuple(items), tuple(overriding))


def block_address(calls: Calls, labels: Labels) -> Address:
    return Address(".".join(f"module.{call}" for call in calls), labels[1], labels[2])


def spelt(reference: Reference, own_key: str) -> str:
    """The reference as HCL. `own_key` is "each.key" or "count.index", for wherever it uses the instance's own key."""
    key = "" if reference.key is None else _index(reference.key, own_key)
    dotted = (True, *reference.dotted)
    steps = (
        f".{step}" if is_dotted else _index(step, own_key)
        for step, is_dotted in zip(reference.path, dotted, strict=False)
    )
    return reference.resource + key + "".join(steps)


def _items(file: str, argument: Argument) -> Iterator[Item]:
    """The items of one replace_triggered_by argument, each with its own line. In JSON all get the argument's line."""
    if argument.items is None:
        if not argument.is_json or argument.source != "null":
            yield Item(Location(file, argument.line), as_hcl(argument, bare=True), None, is_listed=False)
        return
    line, position = argument.line, 0
    is_for_expression = any(words_of(source)[:1] == ["for"] for source in argument.items[:1])
    for source in argument.items:
        if not argument.is_json:
            start = argument.source.index(source, position)
            line += argument.source.count("\n", position, start)
            position = start + len(source)
        yield Item(Location(file, line), source, None) if is_for_expression else _item(Location(file, line), source)
        line += source.count("\n")


def _item(location: Location, source: str) -> Item:
    try:
        return Item(location, source, parse_reference(source))
    except ValueError as error:
        return Item(location, source, None, is_readable=not isinstance(error, UnreadableError))


def _index(step: Step, own_key: str) -> str:
    return f"[{own_key}]" if isinstance(step, Index) else str(Address("", "", "", step)).removeprefix(".")
