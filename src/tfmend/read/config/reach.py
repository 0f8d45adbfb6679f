"""What decides an argument's value: the code, variables, data sources and files that it reaches.

    locals { name = "${var.stage}-${data.aws_region.here.name}" }
    resource "aws_sqs_queue" "jobs" { name = "${local.name}-${aws_sns_topic.events.id}" }

The queue's `name` reaches local.name, var.stage and the `name` of data.aws_region.here. It stops at
aws_sns_topic.events, since a plan shows another resource's change as a change of its own. tfmend compares what a block
reaches in two configurations to tell whether the block still does what was approved.

Files are given as patterns. In the module at modules/app, `templatefile("${path.module}/${var.role}.tpl", {})` reads a
file that matches `modules/app/*.tpl`. A pattern is relative to the root module, and its star also matches a slash.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from tfmend.lazy import pattern
from tfmend.read.address import MODULE_CALL, OUTPUT, Address, module_calls
from tfmend.read.config.expressions import (
    Mention,
    calls_in,
    mentions,
    mentions_in,
    source_of,
    sources_in,
    without_layout,
    words_of,
)
from tfmend.read.config.modules import Calls, Config, Labels, Module
from tfmend.read.config.scanner import interpolations
from tfmend.read.config.syntax import Body

VOLATILE = ("timestamp", "plantimestamp", "uuid", "bcrypt")
"""The functions that give another result in every plan."""
PROVISIONING = ("provisioner", "connection")
_PROVIDER = pattern(r'(?P<module>.*?)provider\["[^"]*/(?P<type>[^"/]+)"\](?:\.(?P<alias>[^\[]+))?')
ANY_FILE = "*"
"""The pattern of a path that only the engine can work out, as in `file(var.path)`."""
_READS_A_FILE = pattern(r"templatefile|file(?:base64)?(?:md5|sha1|sha256|sha512)?")


class DataUse(NamedTuple):
    """One reference to a data source."""

    calls: Calls
    type: str
    name: str
    steps: tuple[str, ...]
    """What follows the data source's name, such as ("[0]", "arn"). Empty if the whole data source is used."""


class Reach(NamedTuple):
    """Everything that an argument, or a group of arguments, depends on for its value."""

    code: tuple[str, ...]
    """The code that is reached, without layout and comments. It is equal in two configurations if none was edited."""
    variables: frozenset[str]
    """The variables of the root module that are reached."""
    data: frozenset[DataUse]
    files: frozenset[str]
    """The patterns of the files that are read."""
    is_volatile: bool
    """Whether a VOLATILE function is reached, so that the value can differ in every plan with nothing edited."""


class BlockReach(NamedTuple):
    """Everything that decides what the engine does with one block."""

    text: tuple[str, ...]
    """The block itself and its overrides, without layout and comments."""
    arguments: Reach
    provisioning: Reach
    """What its provisioner and connection blocks reach."""
    provider: Reach
    """What its provider configuration reaches."""

    @property
    def code(self) -> tuple[tuple[str, ...], ...]:
        return self.text, self.arguments.code, self.provisioning.code, self.provider.code


class _Place(NamedTuple):
    """A piece of the configuration that a reference can lead to."""

    calls: Calls
    labels: Labels
    name: str = ""
    """The name of an argument or a nested block. Empty for the whole block."""
    alias: str = ""
    """For a provider block, its alias, since several provider blocks can have the same labels."""


class Reaches:
    """Works out what the blocks of one configuration reach. An answer is None if some of the code could not be read."""

    def __init__(self, config: Config) -> None:
        self._config, self._modules = config, config.modules
        self._cached_follow, self._cached_block = cache(self._follow), cache(self._follow_a_block)

    def of(self, address: Address, argument: str = "") -> Reach | None:
        """What one argument or nested block of a resource reaches. With no `argument`, what the whole block reaches."""
        return self._cached_follow(_block_of(address)._replace(name=argument))

    def of_block(self, address: Address, provider: str) -> BlockReach | None:
        """What a whole block and its provider configuration reach. `provider` is as in `Plan.providers`.

        For a resource that is no longer declared, only the provider and any `removed` blocks count.
        """
        return self._cached_block(_block_of(address), provider)

    def of_providers(self) -> frozenset[str]:
        """The root variables that any provider block reaches."""
        reaches = (self._cached_follow(place) for calls in self._modules for place in self._provider_blocks(calls))
        return frozenset(name for reach in reaches if reach for name in reach.variables)

    def _follow_a_block(self, block: _Place, provider: str) -> BlockReach | None:
        module = self._modules.get(block.calls)
        if module is None or block.labels not in module:
            if any(block.calls[:depth] in self._config.unread_modules for depth in range(len(block.calls) + 1)):
                return None
            text, names = self._removed_blocks(block), list[str]()
        elif module.is_fully_read(block.labels):
            body, text = module.body(block.labels), module.texts(block.labels)
            names = sorted({*body.arguments, *(name for name, _ in body.blocks)} - {"depends_on"})
        else:
            return None
        arguments = self._cached_follow(*(block._replace(name=name) for name in names if name not in PROVISIONING))
        provisioning = self._cached_follow(*(block._replace(name=name) for name in names if name in PROVISIONING))
        configuration = self._cached_follow(*self._provider_block_named(provider))
        if arguments is None or provisioning is None or configuration is None:
            return None
        return BlockReach(tuple(map(without_layout, text)), arguments, provisioning, configuration)

    def _removed_blocks(self, block: _Place) -> list[str]:
        """The text of the `removed` blocks that may be about this resource, since they can hold provisioners."""
        above = filter(None, (self._modules.get(block.calls[:depth]) for depth in range(len(block.calls) + 1)))
        return [text for module in above for text in module.texts(("removed",)) if block.labels[-1] in text]

    def _provider_block_named(self, provider: str) -> list[_Place]:
        """The provider block that a plan names as module.net.provider["HOST/NAMESPACE/aws"].west, if there is one."""
        named = _PROVIDER.match(provider)
        calls = tuple(name for name, _ in MODULE_CALL.findall(named["module"])) if named else ()
        if named is None or calls not in self._modules:
            return []
        required = " ".join(self._modules[calls].texts(("terraform",)))
        renamed = re.findall(rf'([\w-]+)"?\s*[=:]\s*{{[^{{}}]*"(?:[^"]*/)?{re.escape(named["type"])}"', required)
        return [
            place
            for place in self._provider_blocks(calls)
            if place.labels[1] in (named["type"], *renamed) and place.alias == (named["alias"] or "")
        ]

    def _provider_blocks(self, calls: Calls) -> list[_Place]:
        module = self._modules[calls]
        bodies = (
            (name, body) for name in module.names("provider") for _, body in module.unmerged_bodies(("provider", name))
        )
        return sorted({_Place(calls, ("provider", name), alias=_alias(body)) for name, body in bodies})

    def _follow(self, *starts: _Place) -> Reach | None:
        """Follow references from these places until no new place turns up, and collect what was passed."""
        places, seen = list(starts), set(starts)
        code, data, files, functions = list[str](), set[DataUse](), set[str](), set[str]()
        for place in places:
            module = self._modules.get(place.calls)
            if module is None or not module.is_fully_read(place.labels):
                return None
            code += _code(module, place)
            for source in _sources(module, place):
                functions.update(name for name, _ in calls_in(source))
                files.update(files_read_by(source, module.folder))
            for mention in _mentions(module, place):
                if mention[0] == "data" and len(mention) > 2:
                    data.add(DataUse(place.calls, mention[1], mention[2], mention[3:]))
                new = [meant for meant in self._places_named_by(mention, place) if meant not in seen]
                seen.update(new)
                places += new
        variables = frozenset(place.labels[1] for place in places if place.labels[0] == "variable" and not place.calls)
        return Reach(tuple(code), variables, frozenset(data), frozenset(files), not functions.isdisjoint(VOLATILE))

    def _places_named_by(self, mention: Mention, place: _Place) -> Iterator[_Place]:
        """The places that a reference at `place` leads to. A reference to a managed resource leads nowhere."""
        calls = place.calls
        match mention:
            case ("local", name, *_):
                yield _Place(calls, ("locals",), name)
            case ("var", name, *_):
                yield _Place(calls, ("variable", name), "type")
                # A root variable is compared by its value, so where that value came from does not matter.
                if calls:
                    yield _Place(calls, ("variable", name), "default")
                    yield _Place(calls[:-1], ("module", calls[-1]), name)
            case ("each", *_):
                yield place._replace(name="for_each")
            case ("data" | "ephemeral" as kind, type_, name, *_) if (kind, type_, name) in self._modules[calls]:
                yield _Place(calls, (kind, type_, name))
            case ("module", name, *steps):
                inner = self._modules.get((*calls, name))
                outputs = inner.names("output") if inner else [""]
                for output in [step for step in steps[:2] if step in outputs][:1] or sorted(outputs):
                    yield _Place((*calls, name), ("output", output), "value")


def files_read_by(source: str, module_folder: str) -> Iterator[str]:
    """The pattern of each file that the expression reads with `file`, `templatefile`, `filesha256` and the like."""
    for function, arguments in calls_in(source) if "file" in source else ():
        if _READS_A_FILE.fullmatch(function):
            yield _path_pattern(words_of(arguments), module_folder)


def files_read_in(config: Config) -> set[str]:
    """The patterns of all the files that a configuration reads."""
    return {
        file_pattern
        for module in set(config.modules.values())
        for labels in module.blocks
        if any(re.search(_READS_A_FILE.pattern + r"\s*\(", text) for text in module.texts(labels))
        for source in sources_in(module.body(labels))
        for file_pattern in files_read_by(source, module.folder)
    }


def source_files_of(config: Config) -> set[str]:
    """The patterns of the configuration's own files."""
    endings = ("*.tf", "*.tf.json", "*.tofu", "*.tofu.json")
    folders = {module.folder for module in config.modules.values()}
    return {posixpath.normpath(f"{folder}/{ending}") for folder in folders for ending in endings}


def _block_of(address: Address) -> _Place:
    kind = "resource" if address.mode == "managed" else address.mode
    labels = (OUTPUT, address.name) if address.type == OUTPUT else (kind, address.type, address.name)
    return _Place(module_calls(address.module), labels)


def _alias(provider: Body) -> str:
    return source_of(provider, "alias").strip('"')


def _bodies(module: Module, place: _Place) -> list[Body]:
    if place.labels[0] == "provider":
        return [body for _, body in module.unmerged_bodies(place.labels) if _alias(body) == place.alias]
    return [module.body(place.labels)]


def _code(module: Module, place: _Place) -> Iterator[str]:
    if not place.name:
        for _, block in module.blocks[place.labels]:
            if place.labels[0] != "provider" or _alias(block.parse() or Body({}, [])) == place.alias:
                yield without_layout(block.text)
    for body in _bodies(module, place) if place.name else ():
        yield without_layout(body.arguments[place.name].source) if place.name in body.arguments else ""


def _sources(module: Module, place: _Place) -> Iterable[str]:
    for body in _bodies(module, place):
        yield from (source_of(body, place.name),) if place.name else ()
        for inner in body.nested(place.name) if place.name else [body]:
            yield from sources_in(inner)


def _mentions(module: Module, place: _Place) -> Iterable[Mention]:
    for body in _bodies(module, place):
        yield from mentions(source_of(body, place.name)) if place.name else ()
        for inner in body.nested(place.name) if place.name else [body]:
            yield from mentions_in(inner, without=("depends_on",))


def _path_pattern(arguments: list[str], module_folder: str) -> str:
    """The pattern for the path in a file function's first argument, given the tokens of the arguments."""
    if not (arguments and arguments[0].startswith('"') and arguments[1:2] in ([], [","])):
        return ANY_FILE
    path, folders = arguments[0][1:-1], {"path.module": module_folder, "path.root": ".", "path.cwd": "."}
    for code in list(interpolations(path)):
        path = path.replace(f"${{{code}}}", folders.get(code.strip(), "*"))
    could_be_anywhere = path.startswith("*") or "{" in path
    return ANY_FILE if could_be_anywhere else posixpath.normpath(path)
