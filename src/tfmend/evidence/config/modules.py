"""A configuration as a tree of modules, each parsed only as far as it is asked about."""

import json
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import msgspec

from tfmend.address import Address, module_calls
from tfmend.evidence.config.model import KEYWORD, Location, ResourceBlock
from tfmend.evidence.config.resources import resource_block
from tfmend.evidence.config.syntax import Block, blocks_in
from tfmend.evidence.config.tokens import UnbalancedError
from tfmend.evidence.values import HIDDEN
from tfmend.lazy import pattern
from tfmend.text import decode

SOURCE_FILE = pattern(r"(?!\.)(.*)\.(tf|tofu)(\.json)?", re.DOTALL)
Calls = tuple[str, ...]
BlockKey = tuple[Calls, str, str]  # module calls, type, name


class ManifestEntry(msgspec.Struct):
    Key: str
    Dir: str


class Module:
    """One folder's blocks, shared by every call of that module."""

    def __init__(self, folder: str, files: Mapping[str, bytes]) -> None:
        self.folder = folder
        self.unparsed: dict[Location, bytes] = {}  # where each file that has no outline goes wrong, and its content
        self.blocks: dict[tuple[str, ...], list[tuple[str, Block]]] = {}  # the block itself, then its overrides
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
        self._resources: dict[tuple[str, str], ResourceBlock | None] = {}

    def resource(self, type_: str, name: str) -> ResourceBlock | None:
        """None if there is no such block, or it cannot be parsed."""
        if (type_, name) not in self._resources:
            found = self.blocks.get(("resource", type_, name))
            self._resources[type_, name] = resource_block(*found[0], [each for _, each in found[1:]]) if found else None
        return self._resources[type_, name]

    @cached_property
    def mentioning_triggers(self) -> dict[tuple[str, str], Location]:
        return {
            (labels[1], labels[2]): Location(file, block.line)
            for labels, ((file, block), *_) in self.blocks.items()
            if len(labels) == 3 and labels[0] == "resource" and KEYWORD in block.text
        }

    def module_sources(self) -> dict[str, object]:
        """HIDDEN for a source that is built from variables or locals, which only init works out."""
        written = {name: self.arguments(("module", name)).get("source", "") for name in self.names("module")}
        return {name: HIDDEN if "${" in text or "%{" in text else _literal(text) for name, text in written.items()}

    def arguments(self, labels: tuple[str, ...]) -> dict[str, str]:
        bodies = filter(None, (block.parse() for _, block in self.blocks[labels]))
        return {name: argument.source for body in bodies for name, argument in body.arguments.items()}

    def names(self, kind: str) -> list[str]:
        return [labels[1] for labels in self.blocks if len(labels) == 2 and labels[0] == kind]


@dataclass(frozen=True, eq=False)
class Config:
    source: str
    modules: Mapping[Calls, Module]
    missing_modules: Mapping[Calls, str]
    """With the reason."""
    edited_at: float | None = None
    """For a folder's, the newest time of its files."""

    def block(self, address: Address) -> ResourceBlock | None:
        module = self.modules.get(module_calls(address.module))
        return module.resource(address.type, address.name) if module else None

    def defaults(self) -> dict[str, str]:
        """The source of each root variable's default. Empty for one that has none."""
        root = self.modules.get((), Module(".", {}))
        return {name: root.arguments(("variable", name)).get("default", "") for name in root.names("variable")}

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
        return calls in self.modules and ("resource", type_, name) in self.modules[calls].blocks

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
    """The copy inside a saved plan. It holds exactly the files that the engine read."""
    if "tfconfig/modules.json" not in members:
        return None
    files: dict[str, dict[str, bytes]] = {}
    for member, data in members.items():
        folder, _, name = member.removeprefix("tfconfig/m-").partition("/")
        files.setdefault(folder, {})[name] = data
    by_folder: dict[str, Module] = {}
    modules: dict[Calls, Module] = {}
    for entry in msgspec.json.decode(members["tfconfig/modules.json"], type=list[ManifestEntry]):
        if entry.Dir not in by_folder:
            own = files.get(entry.Key, {})
            by_folder[entry.Dir] = Module(
                entry.Dir.replace("\\", "/"), {name: own[name] for name in source_files(list(own))}
            )
        modules[calls_of(entry.Key)] = by_folder[entry.Dir]
    return Config(source, modules, {})


def source_files(names: list[str]) -> list[str]:
    """Source files, without each .tf file that a .tofu file stands in for."""
    found = filter(None, map(SOURCE_FILE.fullmatch, names))
    return [match[0] for match in found if match[2] == "tofu" or f"{match[1]}.tofu{match[3] or ''}" not in names]


def is_override(name: str) -> bool:
    return bool(re.search(r"(?:^|[_/])override\.(?:tf|tofu)(?:\.json)?$", name))


def calls_of(key: str) -> Calls:
    return tuple(key.split(".")) if key else ()


def _literal(source: str) -> object:
    try:
        return json.loads(source)
    except (ValueError, RecursionError):
        return HIDDEN
