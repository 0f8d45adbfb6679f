"""A configuration as a tree of modules, each parsed only as far as it is asked about."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce

import msgspec

from tfmend.lazy import pattern
from tfmend.read.address import Address, module_calls
from tfmend.read.config.expressions import ACTION_TRIGGER, Mention, as_hcl, mentions, mentions_in, source_of
from tfmend.read.config.parsing import UnreadableError, constant
from tfmend.read.config.references import is_all, resource_block
from tfmend.read.config.resource_block import KEYWORD, Location, ResourceBlock
from tfmend.read.config.scanner import UnbalancedError
from tfmend.read.config.syntax import Block, Body, blocks_in
from tfmend.read.tripwires import TYPE, is_wire
from tfmend.text import decode

SOURCE_FILE = pattern(r"(?!\.)(.*)\.(tf|tofu)(\.json)?", re.DOTALL)
Calls = tuple[str, ...]
Labels = tuple[str, ...]
BlockKey = tuple[Calls, str, str]  # module calls, type, name


class ManifestEntry(msgspec.Struct):
    Key: str
    Dir: str
    Source: str = ""
    Version: str = ""


class Module:
    """One folder's blocks with their override files merged in, shared by every call of that module."""

    def __init__(self, folder: str, files: Mapping[str, bytes]) -> None:
        self.folder = folder
        self.unparsed: dict[Location, bytes] = {}  # where each file that has no outline goes wrong, and its content
        self.unparsed_blocks: set[Location] = set()  # of those that were asked for
        self.blocks: dict[Labels, list[tuple[str, Block]]] = {}  # the block itself, then its overrides
        for name in sorted(files, key=lambda name: (is_override(name), name)):
            file = posixpath.normpath(posixpath.join(folder, name))
            try:
                for block in blocks_in(name, decode(files[name])):
                    self.blocks.setdefault(block.labels, []).append((file, block))
            except UnbalancedError as error:
                self.unparsed[Location(file, error.line)] = files[name]
            except (ValueError, RecursionError) as error:
                self.unparsed[Location(file, getattr(error, "lineno", 1))] = files[name]
        self.problem = next((f"{place} could not be parsed" for place in reversed(self.unparsed)), "")
        self._bodies: dict[Labels, Body] = {}
        self._resources: dict[tuple[str, str], ResourceBlock | None] = {}

    def __contains__(self, labels: Labels) -> bool:
        return labels in self.blocks

    def names(self, kind: str) -> list[str]:
        return [labels[1] for labels in self.blocks if len(labels) == 2 and labels[0] == kind]

    @cached_property
    def resources(self) -> list[Labels]:
        """The user's own managed resources, without the tripwires."""
        wires = set(self.wires)
        return [each for each in self.blocks if len(each) == 3 and each[0] == "resource" and each not in wires]

    @cached_property
    def wires(self) -> list[Labels]:
        found = (each for each in self.blocks if len(each) == 3 and each[:2] == ("resource", TYPE))
        return [each for each in found if is_wire(Address("", TYPE, each[2]))]

    def location(self, labels: Labels) -> Location:
        file, block = self.blocks[labels][0]
        return Location(file, block.line)

    def texts(self, labels: Labels) -> list[str]:
        """The text of the block and of each override, to search without a parse."""
        return [block.text for _, block in self.blocks.get(labels, ())]

    def each_body(self, labels: Labels) -> Iterator[tuple[str, Body]]:
        """The block and then its overrides, unmerged, each with its file."""
        for file, block in self.blocks.get(labels, ()):
            if (body := block.parse()) is not None:
                yield file, body
            else:
                self.unparsed_blocks.add(Location(file, block.line))

    def body(self, labels: Labels) -> Body:
        """The block with its overrides merged in. Empty if there is no such block."""
        if labels not in self._bodies:
            bodies = [body for _, body in self.each_body(labels)]
            self._bodies[labels] = reduce(_overridden, bodies or [Body({}, [])])
        return self._bodies[labels]

    def is_sound(self, labels: Labels) -> bool:
        """Whether it is declared, and all that could override it was read."""
        self.body(labels)
        places = [Location(file, block.line) for file, block in self.blocks.get(labels, ())]
        return bool(places) and not self.unparsed and self.unparsed_blocks.isdisjoint(places)

    def argument(self, labels: Labels, name: str) -> str:
        """An argument's source, as HCL. Empty if it is not set."""
        return source_of(self.body(labels), name) if self._holds(labels, name) else ""

    def lifecycle(self, labels: Labels, name: str) -> str:
        return source_of(self.body(labels).lifecycle, name) if self._holds(labels, name) else ""

    def is_ephemeral(self, variable: str) -> bool:
        return self.argument(("variable", variable), "ephemeral").strip('"') not in ("", "false")

    def mentions(self, labels: Labels) -> Iterator[Mention]:
        """Each mention in a block. One that nothing overrides needs no parse."""
        match self.blocks.get(labels):
            case [(_, block)] if block.json_body is None and ACTION_TRIGGER not in block.text:
                return mentions(block.text)
        return mentions_in(self.body(labels))

    def _holds(self, labels: Labels, word: str) -> bool:
        return any(block.json_body or word in block.text for _, block in self.blocks.get(labels, ()))

    @cached_property
    def locals(self) -> dict[str, str]:
        return {name: as_hcl(each) for name, each in self.body(("locals",)).arguments.items()}

    def resource(self, type_: str, name: str) -> ResourceBlock | None:
        """A resource's triggers and lifecycle facts. None if there is no such block, or it cannot be parsed."""
        if (type_, name) not in self._resources:
            self._resources[type_, name] = self._read_resource(("resource", type_, name))
        return self._resources[type_, name]

    def _read_resource(self, labels: Labels) -> ResourceBlock | None:
        body = self.body(labels)
        if labels not in self or self.location(labels) in self.unparsed_blocks:
            return None
        try:
            return resource_block(self.location(labels), body, "".join(self.texts(labels)))
        except UnreadableError:
            self.unparsed_blocks.add(self.location(labels))
        except ValueError:  # The engine refuses the block too, and `tfmend check` says why.
            pass
        return None

    @cached_property
    def mentioning_triggers(self) -> dict[tuple[str, str], Location]:
        found = (each for each in self.resources if KEYWORD in self.blocks[each][0][1].text)
        return {(labels[1], labels[2]): self.location(labels) for labels in found}

    def module_sources(self) -> dict[str, object]:
        """Each call's source. HIDDEN for one that is built from variables or locals, which only init works out."""
        return {name: constant(text) for name, text in self.written("module", "source").items()}

    def written(self, kind: str, argument: str) -> dict[str, str]:
        """The argument in its file's own syntax, for each block of a kind. Empty where it is not set."""
        found = {name: self.body((kind, name)).arguments.get(argument) for name in self.names(kind)}
        return {name: each.source if each else "" for name, each in found.items()}


def _overridden(base: Body, override: Body) -> Body:
    """The two as one. Nested blocks take the place of all of their type, but for lifecycle, which merges."""
    replaced = {name for name, _ in override.blocks} - {"lifecycle"}
    kept = [each for each in base.blocks if each[0] not in replaced]
    added = [(name, _heeded(inner, base) if name == "lifecycle" else inner) for name, inner in override.blocks]
    return Body(base.arguments | override.arguments, kept + added)


def _heeded(lifecycle: Body, base: Body) -> Body:
    """An override's lifecycle, without what both engines ignore there."""
    arguments = {name: each for name, each in lifecycle.arguments.items() if name != KEYWORD}
    earlier, later = base.lifecycle.arguments.get("ignore_changes"), arguments.get("ignore_changes")
    # An empty list replaces nothing, and a list replaces only a list, so nothing takes `all` back.
    if earlier and later and not is_all(later) and (later.items == () or earlier.items is None):
        del arguments["ignore_changes"]
    return Body(arguments, lifecycle.blocks)


@dataclass(frozen=True, eq=False)
class Config:
    source: str
    modules: Mapping[Calls, Module]
    missing_modules: Mapping[Calls, str]
    """The modules that were not found, with the reason."""
    released: frozenset[tuple[str, str, str]] = frozenset()
    """The folder, source and version of each module from a registry. Only a saved plan's configuration has them."""

    def block(self, address: Address) -> ResourceBlock | None:
        module = self.modules.get(module_calls(address.module))
        return module.resource(address.type, address.name) if module else None

    def defaults(self) -> dict[str, str]:
        """The source of each root variable's default. Empty for one that has none."""
        return self.modules.get((), Module(".", {})).written("variable", "default")

    @cached_property
    def with_triggers(self) -> frozenset[BlockKey]:
        return frozenset(
            (calls, *labels)
            for calls, module in self.modules.items()
            for labels in module.mentioning_triggers
            if (block := module.resource(*labels)) and block.triggers
        )

    @cached_property
    def unreadable(self) -> Mapping[BlockKey, Location]:
        """Blocks that mention replace_triggered_by and could not be parsed."""
        return {
            (calls, *labels): place
            for calls, module in self.modules.items()
            for labels, place in module.mentioning_triggers.items()
            if module.resource(*labels) is None
        }

    @cached_property
    def unread_modules(self) -> Mapping[Calls, str]:
        """Modules whose files are missing or unreadable, with the reason."""
        return {**self.missing_modules, **{calls: each.problem for calls, each in self.modules.items() if each.problem}}

    def declares(self, address: Address) -> bool:
        calls, type_, name = block_key(address)
        return calls in self.modules and ("resource", type_, name) in self.modules[calls]

    def blind_spots(self, addresses: Iterable[Address]) -> tuple[Address, ...]:
        return tuple(filter(self.is_blind_to, addresses)) if self.unread_modules or self.unreadable else ()

    def is_blind_to(self, address: Address) -> bool:
        """Whether this instance could have a trigger that was not read."""
        key = block_key(address)
        calls = key[0]
        if self.declares(address):
            return key in self.unreadable
        return any(calls[:depth] in self.unread_modules for depth in range(len(calls) + 1))


def block_key(address: Address) -> BlockKey:
    return module_calls(address.module), address.type, address.name


def snapshot_config(source: str, members: Mapping[str, bytes]) -> Config | None:
    """The configuration inside a saved plan. It holds exactly the files that the engine read."""
    if "tfconfig/modules.json" not in members:
        return None
    files: dict[str, dict[str, bytes]] = {}
    for member, data in members.items():
        folder, _, name = member.removeprefix("tfconfig/m-").partition("/")
        files.setdefault(folder, {})[name] = data
    by_folder: dict[str, Module] = {}
    modules: dict[Calls, Module] = {}
    entries = msgspec.json.decode(members["tfconfig/modules.json"], type=list[ManifestEntry])
    for entry in entries:
        if entry.Dir not in by_folder:
            own = files.get(entry.Key, {})
            by_folder[entry.Dir] = Module(
                entry.Dir.replace("\\", "/"), {name: own[name] for name in source_files(list(own))}
            )
        modules[calls_of(entry.Key)] = by_folder[entry.Dir]
    released = frozenset(
        (entry.Dir.replace("\\", "/"), entry.Source, entry.Version) for entry in entries if entry.Version
    )
    return Config(source, modules, {}, released)


def source_files(names: list[str]) -> list[str]:
    """Source files, without each .tf file that a .tofu file stands in for."""
    found = filter(None, map(SOURCE_FILE.fullmatch, names))
    return [match[0] for match in found if match[2] == "tofu" or f"{match[1]}.tofu{match[3] or ''}" not in names]


def is_override(name: str) -> bool:
    return bool(re.search(r"(?:^|[_/])override\.(?:tf|tofu)(?:\.json)?$", name))


def calls_of(key: str) -> Calls:
    return tuple(key.split(".")) if key else ()
