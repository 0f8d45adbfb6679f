"""Finding the root modules and Terragrunt units below a folder. It starts no engine."""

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
    """Terragrunt's. Its .tf files may lie elsewhere."""
    UNREADABLE = auto()
    """A folder that could not be listed, and so may hold any root."""


class Root(NamedTuple):
    name: str
    """From the folder that was searched, with forward slashes."""
    path: Path
    kind: RootKind


class _Listing(NamedTuple):
    path: Path
    names: frozenset[str] | None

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
    """The roots by name, `top` included. A module that is called is a root only if it has a state or a backend."""
    if not top.is_dir():
        raise TfmendError(str(top), "it is not a folder", "Name the folder above the root modules.")
    listings = list(_walk(top))
    modules = {each.path: _module(each) for each in listings if each.sources}
    units = {each.path: decode(_read(file)) for each in listings if (file := each.unit_file)}
    called = {folder for path, module in modules.items() for folder in _called_by(path, module)}
    wrapped = {folder for path, text in units.items() for folder in _wrapped_by(path, text)}

    def kind_of(listing: _Listing) -> RootKind | None:
        path = listing.path
        if listing.names is None:
            return RootKind.UNREADABLE
        if path in units:
            is_unit = listing.has_state or path in modules or not _is_only_included(path, units)
            return RootKind.UNIT if is_unit else None
        if path not in modules:
            return RootKind.MODULE if ".tfmend" in listing.names else None
        # Terragrunt fills in an empty backend block, so there it does not make a root.
        real = os.path.realpath(path)
        stands_alone = real not in wrapped and (real not in called or _has_backend(modules[path]))
        return RootKind.MODULE if stands_alone or listing.has_state else None

    found = ((each.path, kind_of(each)) for each in listings)
    return sorted(Root(path.relative_to(top).as_posix(), path, kind) for path, kind in found if kind)


def module_folders(top: Path) -> list[Path]:
    """Every folder that has source files, whether it is a root or not."""
    return [each.path for each in _walk(top) if each.sources]


def _walk(top: Path) -> Iterator[_Listing]:
    """Each folder once. Links come last, so that a folder goes by its own name."""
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
            # The one hidden folder that holds real units: those that `terragrunt stack` generates.
            is_open = not child.name.startswith(".") or (child.name == STACK_FOLDER and _STACK_FILE in names)
            with suppress(OSError):
                if is_open and child.is_dir():
                    (links if child.is_symlink() else folders).append(child)


def _read(path: Path) -> bytes:
    """A file's content. One that cannot be read calls nothing. Whoever examines its root reports it."""
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= MAX_SOURCE_BYTES:
            return path.read_bytes()
    return b""


def _module(listing: _Listing) -> Module:
    return Module(".", {name: _read(listing.path / name) for name in listing.sources})


def _called_by(folder: Path, module: Module) -> Iterator[str]:
    for source in module.module_sources().values():
        if path := relative_source(source):
            yield os.path.realpath(folder / path)


def _wrapped_by(unit: Path, text: str) -> Iterator[str]:
    """The local folders that a unit names as its source, as far as that shows without running Terragrunt."""
    real = unit.resolve()
    checkout = next((each for each in (real, *real.parents) if os.path.lexists(each / ".git")), real)
    for source in _UNIT_SOURCE.findall(text):
        path = source.replace("${get_terragrunt_dir()}", ".").replace("${get_repo_root()}", str(checkout))
        if path and path.isprintable():
            yield os.path.realpath(real / path)


def _is_only_included(folder: Path, units: dict[Path, str]) -> bool:
    """Whether it only holds the settings that units share, which older layouts call terragrunt.hcl too."""
    below = [text for path, text in units.items() if folder in path.parents]
    return bool(below) and (not _UNIT_SOURCE.search(units[folder]) or any(map(_INCLUDES_PARENT.search, below)))


def _has_backend(module: Module) -> bool:
    bodies = filter(None, (block.parse() for _, block in module.blocks.get(("terraform",), ())))
    return any(name in ("backend", "cloud") for body in bodies for name, _ in body.blocks)
