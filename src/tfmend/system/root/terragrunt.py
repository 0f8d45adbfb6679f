"""Terragrunt runs the engine in a cache, which gets deleted. This leads from there to the user's unit, and back."""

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


def is_unit(folder: Path) -> bool:
    """Whether it is the user's own unit. Terragrunt copies a unit's file into its cache too."""
    return any((folder / name).is_file() for name in UNIT_FILES) and not is_cached(folder)


def is_cached(folder: Path) -> bool:
    path = folder.resolve()
    return CACHE in path.parts or any((each / _CACHE_MARK).is_file() for each in (path, *path.parents))


def unit_of(folder: Path) -> Path | None:
    """The folder itself, unless it is in a cache. None if that cache's unit cannot be found."""
    return _unit_of_cache(folder.resolve(), folder.absolute()) if is_cached(folder) else folder


@cache
def _unit_of_cache(path: Path, as_named: Path) -> Path | None:
    beside = next((each.parent for each in (*path.parents, *as_named.parents) if each.name == CACHE), None)
    if beside and (_digest(beside) in path.parts or is_unit(beside)):
        return beside
    # With download_dir the cache is anywhere, and only a digest in its path names the unit.
    starts = (os.environ.get("TG_WORKING_DIR"), f"/proc/{os.getppid()}/cwd", os.environ.get("PWD"))
    for start in (Path(each) for each in starts if each):
        for form in dict.fromkeys((start.resolve(), start.absolute())):
            if unit := next((each for each in _folders_below(form) if _digest(each) in path.parts), None):
                return unit
    return beside


def working_folders(unit: Path) -> list[Path]:
    """Where the engine has run for this unit, the latest first."""
    patterns = (f"{CACHE}/*/*/{'[!.]*/' * depth}.terragrunt-module-manifest" for depth in range(_MAX_SOURCE_DEPTH + 1))
    marks = [mark for pattern in patterns for mark in unit.glob(pattern)]
    return [mark.parent for mark in sorted(marks, key=lambda mark: mark.stat().st_mtime, reverse=True)]


def working_folder(root: Path) -> Path:
    """Where the engine runs, which for a Terragrunt unit is in its cache."""
    return next(iter(working_folders(root)), root)


def units_below(folder: Path) -> list[Path]:
    return [each for each in _folders_below(folder) if is_unit(each)]


def binaries_named(folder: Path) -> set[str]:
    """Each terraform_binary, as written, in the files that the units there are likely to include."""
    folders = (*folder.resolve().parents, *_folders_below(folder))
    files = (path for each in folders for pattern in ("*.hcl", "*.hcl.json") for path in each.glob(pattern))
    return {found for path in files if os.access(path, os.R_OK) and path.is_file() for found in _named_in(path)}


def _named_in(path: Path) -> list[str]:
    return _BINARY.findall(decode(path.read_bytes()))


def _folders_below(start: Path) -> Iterator[Path]:
    for folder, names, _ in os.walk(start):
        names[:] = [name for name in names if not name.startswith(".") or name == STACK_FOLDER]
        yield Path(folder)


def _digest(unit: Path) -> str:
    return base64.urlsafe_b64encode(hashlib.sha1(bytes(unit), usedforsecurity=False).digest()).decode().rstrip("=")
