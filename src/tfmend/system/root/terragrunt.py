"""Finding a Terragrunt unit from its cache folder, and the cache folder from the unit.

Terragrunt runs the engine in a copy of the code under .terragrunt-cache, which may be deleted at any time. So tfmend
keeps its store in the unit: the user's own folder, with the terragrunt.hcl.
"""

import base64
import hashlib
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from tfmend.text import decode

CACHE = ".terragrunt-cache"
STACK_FOLDER = ".terragrunt-stack"
UNIT_FILES = ("terragrunt.hcl", "terragrunt.hcl.json")
_CACHE_MARK = ".terragrunt-source-version"
_MAX_SOURCE_DEPTH = 4
_BINARY = re.compile(r'^[\s{,]*"?terraform_binary"?\s*[=:]\s*("[^"\n]*"|.*)', re.MULTILINE)
_ENGINE_BLOCK = re.compile(r'^[ \t]*engine[ \t]*\{|"engine"\s*:\s*\{[^{}]*"source"', re.MULTILINE)


def is_unit(folder: Path) -> bool:
    """Whether the folder is a Terragrunt unit. The cache has a copy of terragrunt.hcl too, and does not count."""
    return any((folder / name).is_file() for name in UNIT_FILES) and not is_cached(folder)


def is_cached(folder: Path) -> bool:
    """Whether the folder is inside a Terragrunt cache."""
    path = folder.resolve()
    return CACHE in path.parts or any((parent / _CACHE_MARK).is_file() for parent in (path, *path.parents))


def unit_of(folder: Path) -> Path | None:
    """The unit of a folder in a Terragrunt cache, or None if it cannot be found. Any other folder is its own unit."""
    return _unit_of_cache(folder.resolve(), folder.absolute()) if is_cached(folder) else folder


@cache
def _unit_of_cache(path: Path, as_named: Path) -> Path | None:
    above_cache = next((parent.parent for parent in (*path.parents, *as_named.parents) if parent.name == CACHE), None)
    if above_cache and (_digest(above_cache) in path.parts or is_unit(above_cache)):
        return above_cache
    # With download_dir the cache can be anywhere, and only a digest in its path identifies the unit. Look for a folder
    # with that digest below the places where Terragrunt may have been started.
    starts = (os.environ.get("TG_WORKING_DIR"), f"/proc/{os.getppid()}/cwd", os.environ.get("PWD"))
    for start in (Path(name) for name in starts if name):
        for spelling in dict.fromkeys((start.resolve(), start.absolute())):
            if unit := next((folder for folder in _folders_below(spelling) if _digest(folder) in path.parts), None):
                return unit
    return above_cache


def working_folders(unit: Path) -> list[Path]:
    """The cache folders in which Terragrunt has run the engine for this unit, the latest first."""
    patterns = (f"{CACHE}/*/*/{'[!.]*/' * depth}.terragrunt-module-manifest" for depth in range(_MAX_SOURCE_DEPTH + 1))
    marks = [mark for pattern in patterns for mark in unit.glob(pattern)]
    return [mark.parent for mark in sorted(marks, key=lambda mark: mark.stat().st_mtime, reverse=True)]


def working_folder(root: Path) -> Path:
    """The folder in which the engine runs: the root module itself, or a Terragrunt unit's latest cache folder."""
    return next(iter(working_folders(root)), root)


def units_below(folder: Path) -> list[Path]:
    return [candidate for candidate in _folders_below(folder) if is_unit(candidate)]


def binaries_named(folder: Path) -> set[str]:
    """The values of `terraform_binary` in the .hcl files above, in and below the folder.

    The values are not evaluated, so a plain string keeps its quotes.
    """
    return {binary for text in _hcl_texts(folder) for binary in _BINARY.findall(text)}


def has_engine_block(folder: Path) -> bool:
    """Whether an .hcl file above, in or below the folder has Terragrunt's `engine` block."""
    return any(map(_ENGINE_BLOCK.search, _hcl_texts(folder)))


def _hcl_texts(folder: Path) -> Iterator[str]:
    folders = (*folder.resolve().parents, *_folders_below(folder))
    files = (path for searched in folders for pattern in ("*.hcl", "*.hcl.json") for path in searched.glob(pattern))
    return (decode(path.read_bytes()) for path in files if os.access(path, os.R_OK) and path.is_file())


def _folders_below(start: Path) -> Iterator[Path]:
    for folder, names, _ in os.walk(start):
        names[:] = [name for name in names if not name.startswith(".") or name == STACK_FOLDER]
        yield Path(folder)


def _digest(unit: Path) -> str:
    """The name that Terragrunt gives to a unit's folder in its cache."""
    return base64.urlsafe_b64encode(hashlib.sha1(bytes(unit), usedforsecurity=False).digest()).decode().rstrip("=")
