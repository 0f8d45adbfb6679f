"""Finding the root modules and Terragrunt units below a folder, from their files alone. No engine is run."""

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from tfmend.errors import TfmendError
from tfmend.read.config.modules import SOURCE_FILE, Module
from tfmend.read.formats import ERRORED_STATE
from tfmend.system.root.config import MAX_SOURCE_BYTES, relative_source
from tfmend.system.root.terragrunt import STACK_FOLDER, UNIT_FILES
from tfmend.text import decode

_STACK_FILE = "terragrunt.stack.hcl"
_SIGNS_OF_STATE = (".tfmend", "terraform.tfstate", "terraform.tfstate.d", ".terraform/terraform.tfstate", ERRORED_STATE)
_UNIT_SOURCE = re.compile(r'(?:^|\{)[ \t]*"?source"?\s*[=:]\s*(?:"([^"\n]*)")?', re.MULTILINE)
_INCLUDES_PARENT = re.compile(r'find_in_parent_folders\(\s*(?:"terragrunt\.hcl"\s*)?\)')


class RootKind(Enum):
    MODULE = auto()
    UNIT = auto()
    """A Terragrunt unit. Its .tf files may be in another folder."""
    UNREADABLE = auto()
    """A folder that could not be listed, and so may hold any root."""


class Root(NamedTuple):
    name: str
    """The path from the folder that was searched, with forward slashes."""
    path: Path
    kind: RootKind


class _Listing(NamedTuple):
    path: Path
    names: frozenset[str] | None
    """The folder's entries. None if it could not be listed."""

    @property
    def sources(self) -> list[str]:
        return [name for name in self.names or () if SOURCE_FILE.fullmatch(name)]

    @property
    def unit_file(self) -> Path | None:
        return next((self.path / name for name in UNIT_FILES if name in (self.names or ())), None)

    @property
    def has_state(self) -> bool:
        return any(os.path.lexists(self.path / name) for name in _SIGNS_OF_STATE)


def find_roots(top: Path) -> list[Root]:
    """The roots in and below `top`, sorted by name.

    A module that another module calls counts as a root only if it has a state or a backend. A module that is a
    Terragrunt unit's `source` counts only if it has a state.
    """
    if not top.is_dir():
        raise TfmendError(str(top), "it is not a folder", "Name the folder above the root modules.")
    listings = list(_walk(top))
    modules = {listing.path: _module(listing) for listing in listings if listing.sources}
    units = {listing.path: decode(_read(file)) for listing in listings if (file := listing.unit_file)}
    called = {folder for path, module in modules.items() for folder in _called_by(path, module)}
    unit_sources = {folder for path, text in units.items() for folder in _sources_of_unit(path, text)}

    def kind_of(listing: _Listing) -> RootKind | None:
        path = listing.path
        if listing.names is None:
            return RootKind.UNREADABLE
        if path in units:
            is_unit = listing.has_state or path in modules or not _is_only_included(path, units)
            return RootKind.UNIT if is_unit else None
        if path not in modules:
            return RootKind.MODULE if ".tfmend" in listing.names else None
        # A unit's source often has an empty backend block for Terragrunt to fill in. That does not make it a root.
        real = os.path.realpath(path)
        stands_alone = real not in unit_sources and (real not in called or _has_backend(modules[path]))
        return RootKind.MODULE if stands_alone or listing.has_state else None

    kinds = ((listing.path, kind_of(listing)) for listing in listings)
    return sorted(Root(path.relative_to(top).as_posix(), path, kind) for path, kind in kinds if kind)


def module_folders(top: Path) -> list[Path]:
    """Every folder that has source files, whether it is a root or not."""
    return [listing.path for listing in _walk(top) if listing.sources]


def _walk(top: Path) -> Iterator[_Listing]:
    """List each folder once. Symbolic links come last, so a folder is found under its own name if it has one here."""
    seen = set(top.resolve().parents)
    folders, links = deque([top]), deque[Path]()
    while folders or links:
        folder = (folders or links).popleft()
        if (real := folder.resolve()) in seen:
            continue
        seen.add(real)
        try:
            children = sorted(folder.iterdir())
        except OSError:
            yield _Listing(folder, None)
            continue
        names = frozenset(child.name for child in children)
        yield _Listing(folder, names)
        for child in children:
            # Hidden folders are skipped, except the one in which `terragrunt stack` generates units.
            is_searched = not child.name.startswith(".") or (child.name == STACK_FOLDER and _STACK_FILE in names)
            with suppress(OSError):
                if is_searched and child.is_dir():
                    (links if child.is_symlink() else folders).append(child)


def _read(path: Path) -> bytes:
    """A file's content, or nothing if it cannot be read. The error is reported later, when its root is checked."""
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= MAX_SOURCE_BYTES:
            return path.read_bytes()
    return b""


def _module(listing: _Listing) -> Module:
    return Module(".", {name: _read(listing.path / name) for name in listing.sources})


def _called_by(folder: Path, module: Module) -> Iterator[str]:
    """The real paths of the local modules that this module calls."""
    for source in module.module_sources().values():
        if path := relative_source(source):
            yield os.path.realpath(folder / path)


def _sources_of_unit(unit: Path, text: str) -> Iterator[str]:
    """The local folders that a unit names as its source, as far as that shows without running Terragrunt."""
    real = unit.resolve()
    checkout = next((parent for parent in (real, *real.parents) if os.path.lexists(parent / ".git")), real)
    for source in _UNIT_SOURCE.findall(text):
        path = source.replace("${get_terragrunt_dir()}", ".").replace("${get_repo_root()}", str(checkout))
        if path and path.isprintable():
            yield os.path.realpath(real / path)


def _is_only_included(folder: Path, units: dict[Path, str]) -> bool:
    """Whether the folder's terragrunt.hcl only holds settings that the units below it include.

    Newer layouts call that file root.hcl. In older ones it has the same name as a unit's file.
    """
    below = [text for path, text in units.items() if folder in path.parents]
    return bool(below) and (not _UNIT_SOURCE.search(units[folder]) or any(map(_INCLUDES_PARENT.search, below)))


def _has_backend(module: Module) -> bool:
    bodies = filter(None, (block.parse() for _, block in module.blocks.get(("terraform",), ())))
    return any(name in ("backend", "cloud") for body in bodies for name, _ in body.blocks)
