"""A module's blocks with their override files merged in, each parsed when it is first asked for."""

from collections.abc import Iterator
from functools import cached_property, reduce

from tfmend.evidence.config.expressions import Mention, as_hcl, mentions
from tfmend.evidence.config.model import KEYWORD, Location
from tfmend.evidence.config.modules import Module
from tfmend.evidence.config.syntax import Body

Labels = tuple[str, ...]

_BARE = ("depends_on", "provider", "providers", KEYWORD, "type")
_ACTION_TRIGGER = "action_trigger"
# Up to Terraform 1.15 an action is a node of its own, so what it uses is no dependency of its caller.
_NO_DEPENDENCIES = ("ignore_changes", _ACTION_TRIGGER)


class Declarations:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.unparsed: set[Location] = set()
        """The blocks that were asked for and could not be parsed."""
        self._bodies: dict[Labels, Body] = {}

    def __contains__(self, labels: Labels) -> bool:
        return labels in self.module.blocks

    def location(self, labels: Labels) -> Location:
        file, block = self.module.blocks[labels][0]
        return Location(file, block.line)

    def each_body(self, labels: Labels) -> Iterator[tuple[str, Body]]:
        """With its file: the block itself, then its overrides."""
        for file, block in self.module.blocks.get(labels, ()):
            if (body := block.parse()) is not None:
                yield file, body
            else:
                self.unparsed.add(Location(file, block.line))

    def body(self, labels: Labels) -> Body:
        """Empty if there is no such block."""
        if labels not in self._bodies:
            bodies = [body for _, body in self.each_body(labels)]
            self._bodies[labels] = reduce(_overridden, bodies or [Body({}, [])])
        return self._bodies[labels]

    def is_sound(self, labels: Labels) -> bool:
        """Whether it is declared, and all that could override it was read."""
        self.body(labels)
        places = [Location(file, block.line) for file, block in self.module.blocks.get(labels, ())]
        return bool(places) and not self.module.unparsed and self.unparsed.isdisjoint(places)

    def argument(self, labels: Labels, name: str) -> str:
        """As HCL. Empty if it is not set."""
        return source_of(self.body(labels), name) if self._holds(labels, name) else ""

    def lifecycle(self, labels: Labels, name: str) -> str:
        return source_of(self.body(labels).lifecycle, name) if self._holds(labels, name) else ""

    def mentions(self, labels: Labels) -> Iterator[Mention]:
        """All in one block. One that nothing overrides needs no parse."""
        match self.module.blocks.get(labels):
            case [(_, block)] if block.json_body is None and _ACTION_TRIGGER not in block.text:
                return mentions(block.text)
        return mentions_in(self.body(labels))

    def _holds(self, labels: Labels, word: str) -> bool:
        return any(block.json_body or word in block.text for _, block in self.module.blocks.get(labels, ()))

    @cached_property
    def locals(self) -> dict[str, str]:
        return {name: as_hcl(each) for name, each in self.body(("locals",)).arguments.items()}


def source_of(body: Body, name: str) -> str:
    argument = body.arguments.get(name)
    if argument is None or argument.source == "null":
        return ""
    return as_hcl(argument, name in _BARE)


def mentions_in(body: Body, without: tuple[str, ...] = ()) -> Iterator[Mention]:
    """`without` names arguments and nested blocks of the top level."""
    without += _NO_DEPENDENCIES
    for name in body.arguments:
        if name not in without:
            yield from mentions(source_of(body, name))
    for name, inner in body.blocks:
        if name not in without:
            yield from mentions_in(inner)


def _overridden(base: Body, override: Body) -> Body:
    """Nested blocks take the place of all of their type, but for lifecycle, which merges."""
    replaced = {name for name, _ in override.blocks} - {"lifecycle"}
    kept = [each for each in base.blocks if each[0] not in replaced]
    added = [(name, _heeded(inner) if name == "lifecycle" else inner) for name, inner in override.blocks]
    return Body(base.arguments | override.arguments, kept + added)


def _heeded(lifecycle: Body) -> Body:
    """An override's lifecycle, without the replace_triggered_by that both engines ignore."""
    return Body({name: each for name, each in lifecycle.arguments.items() if name != KEYWORD}, lifecycle.blocks)
