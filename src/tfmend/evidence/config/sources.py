"""Gathering a configuration's files, from a plan's own copy or from a folder."""

import json
import os
import posixpath
import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec

from tfmend.errors import TfmendError
from tfmend.evidence.config.model import BlockKey, Config, Location, ResourceBlock, Variable
from tfmend.evidence.config.outline import UnbalancedError
from tfmend.evidence.config.resources import resource_block
from tfmend.evidence.config.syntax import Block, blocks_in
from tfmend.evidence.engines import TERRAFORM
from tfmend.evidence.files import decoding
from tfmend.evidence.values import HIDDEN
from tfmend.text import decode

MAX_SOURCE_BYTES = 64 << 20

SOURCE_FILE = re.compile(r"(?![.#])(.*)\.(tf|tofu)(\.json)?")
_Calls = tuple[str, ...]


class _ManifestEntry(msgspec.Struct):
    Key: str
    Dir: str


class _Manifest(msgspec.Struct):
    Modules: list[_ManifestEntry]


class _Module:
    """One folder's blocks, shared by every call of that module."""

    def __init__(self, folder: str, files: Mapping[str, bytes]) -> None:
        self.problem = ""
        self.blocks: dict[tuple[str, ...], list[tuple[str, Block]]] = {}  # the block itself, then its overrides
        for name in sorted(files, key=lambda name: (_is_override(name), name)):
            file = posixpath.normpath(posixpath.join(folder, name))
            try:
                for block in blocks_in(name, decode(files[name])):
                    self.blocks.setdefault(block.labels, []).append((file, block))
            except UnbalancedError as error:
                self.problem = f"{file}:{error.line} could not be parsed"
            except (ValueError, RecursionError) as error:
                self.problem = f"{file}:{getattr(error, 'lineno', 1)} could not be parsed"
        self.resources = {
            labels[1:]: cache(partial(resource_block, *found[0], [block for _, block in found[1:]]))
            for labels, found in self.blocks.items()
            if len(labels) == 3 and labels[0] == "resource"
        }

    def arguments(self, labels: tuple[str, ...]) -> dict[str, str]:
        bodies = filter(None, (block.parse() for _, block in self.blocks[labels]))
        return {name: argument.source for body in bodies for name, argument in body.arguments.items()}

    def names(self, kind: str) -> list[str]:
        return [labels[1] for labels in self.blocks if len(labels) == 2 and labels[0] == kind]

    def variable(self, name: str) -> Variable:
        arguments = self.arguments(("variable", name)) if ("variable", name) in self.blocks else {}
        return Variable(arguments.get("sensitive", "false") != "false", _literal(arguments.get("default", "")))

    def sensitive_variables(self) -> dict[str, Any]:
        """With their defaults."""
        mentioning = (
            name
            for name in self.names("variable")
            if any("sensitive" in each.text for _, each in self.blocks["variable", name])
        )
        return {name: found.default for name in mentioning if (found := self.variable(name)).sensitive}


def snapshot_config(source: str, members: Mapping[str, bytes]) -> Config | None:
    """The copy inside a saved plan. It holds exactly the files that the engine read."""
    if "tfconfig/modules.json" not in members:
        return None
    files: dict[str, dict[str, bytes]] = {}
    for member, data in members.items():
        folder, _, name = member.removeprefix("tfconfig/m-").partition("/")
        files.setdefault(folder, {})[name] = data
    by_folder: dict[str, _Module] = {}
    modules: dict[_Calls, _Module] = {}
    for entry in msgspec.json.decode(members["tfconfig/modules.json"], type=list[_ManifestEntry]):
        if entry.Dir not in by_folder:
            own = files.get(entry.Key, {})
            by_folder[entry.Dir] = _Module(
                entry.Dir.replace("\\", "/"), {name: own[name] for name in _chosen(list(own))}
            )
        modules[_calls(entry.Key)] = by_folder[entry.Dir]
    return _config(source, modules, {})


def has_config(folder: Path) -> bool:
    return folder.is_dir() and any(SOURCE_FILE.fullmatch(path.name) for path in folder.iterdir())


def data_folder(root: Path) -> Path:
    return root / os.environ.get("TF_DATA_DIR", ".terraform")


def folder_config(root: Path, engine: str) -> Config:
    if not has_config(root):
        raise TfmendError(
            str(root), "it is not a folder with .tf files", "Pass the root module's folder with --config."
        )
    installed = _installed_modules(root)
    load = cache(partial(_read_module, root, engine))
    modules: dict[_Calls, _Module] = {}
    unread: dict[_Calls, str] = {}
    queue: list[tuple[_Calls, tuple[str, ...]]] = [((), (".",))]
    while queue:
        calls, folders = queue.pop()
        modules[calls], sources = load(folders[-1])
        for name, source in sources.items():
            local = isinstance(source, str) and source.startswith(("./", "../"))
            folder = posixpath.normpath(f"{folders[-1]}/{source}") if local else installed.get((*calls, name))
            if folder and folder not in folders and has_config(root / folder):
                queue.append(((*calls, name), (*folders, folder)))
            else:
                unread[*calls, name] = f"module {'.'.join((*calls, name))} is not installed (run init)"
    return _config(str(root), modules, unread)


def _read_module(root: Path, engine: str, folder: str) -> tuple[_Module, dict[str, object]]:
    """The module, and the source of each module that it calls."""
    names = [path.name for path in (root / folder).iterdir() if path.is_file()]
    files = {}
    for name in _chosen([name for name in names if engine != TERRAFORM or name.endswith((".tf", ".tf.json"))]):
        path = root / folder / name
        if path.stat().st_size > MAX_SOURCE_BYTES:
            raise TfmendError(str(path), "it is larger than the limit of 64 MiB", "Use the binary plan instead.")
        files[name] = path.read_bytes()
    module = _Module(folder, files)
    return module, {
        name: _literal(module.arguments(("module", name)).get("source", "")) for name in module.names("module")
    }


def _installed_modules(root: Path) -> dict[_Calls, str]:
    manifest = data_folder(root) / "modules" / "modules.json"
    if not manifest.is_file():
        return {}
    with decoding(str(manifest), "the list of installed modules"):
        return {
            _calls(entry.Key): entry.Dir for entry in msgspec.json.decode(manifest.read_bytes(), type=_Manifest).Modules
        }


def _chosen(names: list[str]) -> list[str]:
    """Source files, without each .tf file that a .tofu file stands in for."""
    found = filter(None, map(SOURCE_FILE.fullmatch, names))
    return [match[0] for match in found if match[2] == "tofu" or f"{match[1]}.tofu{match[3] or ''}" not in names]


def _is_override(name: str) -> bool:
    return bool(re.search(r"(?:^|_)override\.(?:tf|tofu)(?:\.json)?$", name))


def _calls(key: str) -> _Calls:
    return tuple(key.split(".")) if key else ()


def _literal(source: str) -> object:
    try:
        return json.loads(source)
    except (ValueError, RecursionError):
        return HIDDEN


def _config(source: str, modules: Mapping[_Calls, _Module], unread: dict[_Calls, str]) -> Config:
    blocks: dict[BlockKey, Callable[[], ResourceBlock | None]] = {}
    with_triggers: set[BlockKey] = set()
    unreadable: dict[BlockKey, Location] = {}
    for calls, module in modules.items():
        if module.problem:
            unread[calls] = module.problem
        for (type_, name), parse in module.resources.items():
            blocks[calls, type_, name] = parse
            file, block = module.blocks["resource", type_, name][0]
            if "replace_triggered_by" in block.text:
                if (parsed := parse()) is None:
                    unreadable[calls, type_, name] = Location(file, block.line)
                elif parsed.triggers:
                    with_triggers.add((calls, type_, name))
    root = modules.get((), _Module(".", {}))

    def sensitive_variables() -> list[tuple[str, Any]]:
        return [pair for module in set(modules.values()) for pair in module.sensitive_variables().items()]

    return Config(source, blocks, frozenset(with_triggers), unreadable, unread, root.variable, sensitive_variables)
