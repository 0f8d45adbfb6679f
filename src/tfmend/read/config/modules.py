"""A configuration as a tree of modules. A block is parsed only when something asks about it."""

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
"""A module's place in the tree: `module.a[0].module.b` is ("a", "b"), and the root module is ()."""
Labels = tuple[str, ...]
"""A block's type and labels, such as ("resource", "aws_instance", "web") or ("locals",)."""
BlockKey = tuple[Calls, str, str]
"""A resource block in the whole configuration: its module's calls, its type and its name."""


class ManifestEntry(msgspec.Struct):
    """One module in the `modules.json` that init writes."""

    Key: str
    Dir: str
    Source: str = ""
    Version: str = ""


class Module:
    """One folder's blocks with their override files merged in, shared by every call of that module."""

    def __init__(self, folder: str, files: Mapping[str, bytes]) -> None:
        self.folder = folder
        self.unparsed: dict[Location, bytes] = {}
        """The content of each file that could not be cut into blocks, by the place where that failed."""
        self.unparsed_blocks: set[Location] = set()
        """The blocks that could not be parsed. A block is added only once something has asked for it."""
        self.blocks: dict[Labels, list[tuple[str, Block]]] = {}
        """The blocks that have these labels, each with its file. Those from override files come last."""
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
        """The names of the blocks of a kind that has one label, such as "variable" or "module"."""
        return [labels[1] for labels in self.blocks if len(labels) == 2 and labels[0] == kind]

    @cached_property
    def resources(self) -> list[Labels]:
        """The user's own managed resources, without the tripwires that `tfmend check --fix` generated."""
        wires = set(self.wires)
        return [
            labels for labels in self.blocks if len(labels) == 3 and labels[0] == "resource" and labels not in wires
        ]

    @cached_property
    def wires(self) -> list[Labels]:
        """The terraform_data resources that make up tripwires. See read/tripwires.py."""
        candidates = (labels for labels in self.blocks if len(labels) == 3 and labels[:2] == ("resource", TYPE))
        return [labels for labels in candidates if is_wire(Address("", TYPE, labels[2]))]

    def location(self, labels: Labels) -> Location:
        file, block = self.blocks[labels][0]
        return Location(file, block.line)

    def texts(self, labels: Labels) -> list[str]:
        """The text of the block and of each override, to search without a parse."""
        return [block.text for _, block in self.blocks.get(labels, ())]

    def unmerged_bodies(self, labels: Labels) -> Iterator[tuple[str, Body]]:
        """The file and the body of the block and then of each override, unmerged. Skips any that cannot be parsed."""
        for file, block in self.blocks.get(labels, ()):
            if (body := block.parse()) is not None:
                yield file, body
            else:
                self.unparsed_blocks.add(Location(file, block.line))

    def body(self, labels: Labels) -> Body:
        """The block with its overrides merged in. Empty if there is no such block."""
        if labels not in self._bodies:
            bodies = [body for _, body in self.unmerged_bodies(labels)]
            self._bodies[labels] = reduce(_with_override, bodies or [Body({}, [])])
        return self._bodies[labels]

    def is_fully_read(self, labels: Labels) -> bool:
        """Whether the block is declared and fully known: it and its overrides parse, and so does every file here."""
        self.body(labels)
        places = [Location(file, block.line) for file, block in self.blocks.get(labels, ())]
        return bool(places) and not self.unparsed and self.unparsed_blocks.isdisjoint(places)

    def argument(self, labels: Labels, name: str) -> str:
        """An argument's source, as HCL. Empty if it is not set."""
        return source_of(self.body(labels), name) if self._may_contain(labels, name) else ""

    def lifecycle(self, labels: Labels, name: str) -> str:
        """The source of an argument in the block's `lifecycle`, as HCL. Empty if it is not set."""
        return source_of(self.body(labels).lifecycle, name) if self._may_contain(labels, name) else ""

    def is_ephemeral(self, variable: str) -> bool:
        return self.argument(("variable", variable), "ephemeral").strip('"') not in ("", "false")

    def mentions(self, labels: Labels) -> Iterator[Mention]:
        """Each reference in a block. A block in HCL with no override and no action_trigger is searched unparsed."""
        match self.blocks.get(labels):
            case [(_, block)] if block.json_body is None and ACTION_TRIGGER not in block.text:
                return mentions(block.text)
        return mentions_in(self.body(labels))

    def _may_contain(self, labels: Labels, word: str) -> bool:
        """A quick test that spares a parse: False only if the word is nowhere in the block."""
        return any(block.json_body or word in block.text for _, block in self.blocks.get(labels, ()))

    @cached_property
    def locals(self) -> dict[str, str]:
        """The source of each local value, as HCL."""
        return {name: as_hcl(argument) for name, argument in self.body(("locals",)).arguments.items()}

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
    def blocks_mentioning_triggers(self) -> dict[tuple[str, str], Location]:
        """The resources whose text holds the word replace_triggered_by, if only in a comment, by type and name."""
        mentioning = (labels for labels in self.resources if KEYWORD in self.blocks[labels][0][1].text)
        return {(labels[1], labels[2]): self.location(labels) for labels in mentioning}

    def module_sources(self) -> dict[str, object]:
        """The `source` of each module call. HIDDEN if it is built from variables or locals, which init evaluates."""
        return {name: constant(text) for name, text in self.written("module", "source").items()}

    def written(self, kind: str, argument: str) -> dict[str, str]:
        """One argument's source in every block of a kind, by the block's name. Empty where the argument is not set.

        The source is in its file's own syntax, HCL or JSON. `written("variable", "default")` gives all the defaults.
        """
        by_name = {name: self.body((kind, name)).arguments.get(argument) for name in self.names(kind)}
        return {name: written.source if written else "" for name, written in by_name.items()}


@dataclass(frozen=True, eq=False)
class Config:
    """A root module and all the modules that it calls."""

    source: str
    """The name to show for this configuration in messages."""
    modules: Mapping[Calls, Module]
    missing_modules: Mapping[Calls, str]
    """The modules that were not found, with the reason."""
    released: frozenset[tuple[str, str, str]] = frozenset()
    """The folder, source and version of each module from a registry. Only a saved plan's configuration has them."""

    def block(self, address: Address) -> ResourceBlock | None:
        """The resource block of an instance. None if it is not declared or cannot be parsed."""
        module = self.modules.get(module_calls(address.module))
        return module.resource(address.type, address.name) if module else None

    def defaults(self) -> dict[str, str]:
        """The source of each root variable's default. Empty for a variable that has no default."""
        return self.modules.get((), Module(".", {})).written("variable", "default")

    @cached_property
    def with_triggers(self) -> frozenset[BlockKey]:
        """The resource blocks that have at least one item in replace_triggered_by."""
        return frozenset(
            (calls, *labels)
            for calls, module in self.modules.items()
            for labels in module.blocks_mentioning_triggers
            if (block := module.resource(*labels)) and block.triggers
        )

    @cached_property
    def unreadable(self) -> Mapping[BlockKey, Location]:
        """Blocks that mention replace_triggered_by and could not be parsed."""
        return {
            (calls, *labels): place
            for calls, module in self.modules.items()
            for labels, place in module.blocks_mentioning_triggers.items()
            if module.resource(*labels) is None
        }

    @cached_property
    def unread_modules(self) -> Mapping[Calls, str]:
        """Modules whose files are missing or unreadable, with the reason."""
        return {
            **self.missing_modules,
            **{calls: module.problem for calls, module in self.modules.items() if module.problem},
        }

    def declares(self, address: Address) -> bool:
        calls, type_, name = block_key(address)
        return calls in self.modules and ("resource", type_, name) in self.modules[calls]

    def with_unread_triggers(self, addresses: Iterable[Address]) -> tuple[Address, ...]:
        """The instances, among these, that could have a replace_triggered_by that tfmend was unable to read."""
        return tuple(filter(self.may_have_unread_triggers, addresses)) if self.unread_modules or self.unreadable else ()

    def may_have_unread_triggers(self, address: Address) -> bool:
        """Whether the instance's block mentions triggers and cannot be parsed, or may be in an unread file."""
        key = block_key(address)
        calls = key[0]
        if self.declares(address):
            return key in self.unreadable
        return any(calls[:depth] in self.unread_modules for depth in range(len(calls) + 1))


def block_key(address: Address) -> BlockKey:
    return module_calls(address.module), address.type, address.name


def snapshot_config(source: str, members: Mapping[str, bytes]) -> Config | None:
    """The configuration in a saved plan, given the zip's members. It holds exactly the files that the engine read."""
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
            module_files = files.get(entry.Key, {})
            by_folder[entry.Dir] = Module(
                entry.Dir.replace("\\", "/"), {name: module_files[name] for name in source_files(list(module_files))}
            )
        modules[calls_of(entry.Key)] = by_folder[entry.Dir]
    released = frozenset(
        (entry.Dir.replace("\\", "/"), entry.Source, entry.Version) for entry in entries if entry.Version
    )
    return Config(source, modules, {}, released)


def source_files(names: list[str]) -> list[str]:
    """The configuration files among these names. As in OpenTofu, `main.tofu` hides `main.tf`."""
    matches = filter(None, map(SOURCE_FILE.fullmatch, names))
    return [match[0] for match in matches if match[2] == "tofu" or f"{match[1]}.tofu{match[3] or ''}" not in names]


def is_override(name: str) -> bool:
    return bool(re.search(r"(?:^|[_/])override\.(?:tf|tofu)(?:\.json)?$", name))


def calls_of(key: str) -> Calls:
    """The calls for a `Key` in modules.json, such as "a.b"."""
    return tuple(key.split(".")) if key else ()


def _with_override(base: Body, override: Body) -> Body:
    """A block with an override merged in, as the engines merge them.

    An override's nested blocks replace all the nested blocks of their type. Only `lifecycle` is merged by argument.
    """
    replaced = {name for name, _ in override.blocks} - {"lifecycle"}
    kept = [(name, inner) for name, inner in base.blocks if name not in replaced]
    added = [
        (name, _effective_lifecycle(inner, base) if name == "lifecycle" else inner) for name, inner in override.blocks
    ]
    return Body(base.arguments | override.arguments, kept + added)


def _effective_lifecycle(lifecycle: Body, base: Body) -> Body:
    """An override's `lifecycle`, without the arguments that both engines ignore there, such as replace_triggered_by."""
    arguments = {name: argument for name, argument in lifecycle.arguments.items() if name != KEYWORD}
    earlier, later = base.lifecycle.arguments.get("ignore_changes"), arguments.get("ignore_changes")
    # An override's empty list has no effect, and no list overrides `ignore_changes = all`.
    if earlier and later and not is_all(later) and (later.items == () or earlier.items is None):
        del arguments["ignore_changes"]
    return Body(arguments, lifecycle.blocks)
