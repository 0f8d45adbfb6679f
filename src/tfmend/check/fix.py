"""`tfmend check --fix` and `--diff`: bringing each module's generated file of tripwires up to date.

rules/outdated_tripwires.py decides which dependents get tripwires, and tripwires.py has their text. This file works out
the edits, writes them, and tells the user.
"""

import difflib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from tfmend.check.dependents import Dependent
from tfmend.check.finding import Finding
from tfmend.check.rules import outdated_tripwires
from tfmend.check.rules.outdated_tripwires import ModuleUse, WantedTripwires, wanted_tripwires
from tfmend.check.subject import Subject
from tfmend.check.tripwires import FILE_STEM, HEADER, OLDEST_ENGINE, is_covered, pair_text
from tfmend.errors import TfmendError
from tfmend.read.config.engine_version import oldest_allowed
from tfmend.read.config.modules import Calls
from tfmend.report.lines import Line, aside
from tfmend.system.files import path_from
from tfmend.system.root.config import MAX_SOURCE_BYTES
from tfmend.system.root.terragrunt import CACHE
from tfmend.text import decode, printable, some_of


class Edit(NamedTuple):
    """A change to one generated file. `old` is empty for a new file, and `new` is empty for one that is removed."""

    path: Path
    old: str
    new: str
    newly_covered: int
    """How many dependents get tripwires that had none, or had outdated ones."""


class Edits(NamedTuple):
    """Everything that `--fix` would change, and what the user should know about it."""

    files: list[Edit]
    left_out: list[tuple[str, str]]
    """Each exposed block that gets no tripwire, with the reason."""
    allow_old_engines: list[str]
    """The modules whose required_version admits an engine that cannot read their new file."""


class _Module(NamedTuple):
    """One module's folder, with the first root and call that use it, and the tripwires that it should have."""

    root: str
    folder: Path
    use: ModuleUse
    wanted: WantedTripwires


class Tripwires:
    """The tripwire files of all the modules that some roots use. `subjects` has the roots, by their paths below `top`.

    A module counts once, however often it is called. Downloaded modules are left out, and so are those that could not
    be parsed in full.
    """

    def __init__(self, top: Path, subjects: Mapping[str, Subject]) -> None:
        uses: dict[Path, list[tuple[str, ModuleUse]]] = {}
        for root, subject in subjects.items():
            dependents: dict[Calls, list[Dependent]] = {}
            for dependent in subject.dependents:
                dependents.setdefault(dependent.calls, []).append(dependent)
            for calls, module in subject.modules.items():
                folder = (top / root / module.folder).resolve()
                if not subject.is_installed(calls) and {".terraform", CACHE}.isdisjoint(folder.parts):
                    uses.setdefault(folder, []).append((root, ModuleUse(subject, calls, dependents.get(calls, ()))))
        inside = top.resolve()
        self._modules = [
            _Module(
                root,
                folder,
                use,
                wanted_tripwires([other_use for _, other_use in folder_uses], not folder.is_relative_to(inside)),
            )
            for folder, folder_uses in uses.items()
            for root, use in folder_uses[:1]
            if not use.module.unparsed and not use.module.unparsed_blocks
        ]

    def findings(self) -> Iterator[tuple[str, Finding]]:
        """A finding for each generated file that is out of date, with a root that uses its module."""
        for root, _, use, wanted in self._modules:
            yield from ((root, finding) for finding in outdated_tripwires.find(use, wanted))

    def edits(self) -> Edits:
        """The edits that would bring every generated file up to date. Nothing is written."""
        edits = Edits([], [], [])
        for module in self._modules:
            edits.files.extend(_edits(module))
            edits.left_out.extend((str(dependent.block), why) for dependent, why in module.wanted.left_out)
            is_new = module.wanted.dependents and not module.use.module.wires
            if is_new and () < oldest_allowed(module.use.module) < OLDEST_ENGINE:
                edits.allow_old_engines.append(path_from(module.folder))
        return edits


def write(edits: Edits) -> None:
    for edit in edits.files:
        if edit.new:
            edit.path.write_text(edit.new, encoding="utf-8", newline="\n")
        else:
            edit.path.unlink()


def unified_diff(edits: Edits) -> Iterator[str]:
    for path, old, new, _ in edits.files:
        before, after = (path.as_posix() if text else "/dev/null" for text in (old, new))
        yield from map(printable, difflib.unified_diff(old.splitlines(), new.splitlines(), before, after, lineterm=""))


def edit_lines(edits: Edits, is_written: bool) -> Iterator[Line]:
    """The messages about what `--fix` has written or, with `--diff`, would write."""
    wrote, removed = ("Wrote", "Removed") if is_written else ("--fix would write", "--fix would remove")
    yield from (aside(f"{wrote if edit.new else removed} {edit.path}.") for edit in edits.files)
    yield from (aside(f"{block} gets no tripwire: {why}.", "yellow") for block, why in edits.left_out)
    if edits.allow_old_engines:
        yield aside(f"Tripwires need Terraform 1.5, so raise required_version in {some_of(edits.allow_old_engines)}.")
    if any(edit.newly_covered for edit in edits.files):
        yield aside("A tripwire cannot see a loss from before it was applied, so run `tfmend audit` once first.")
    if not edits.files:
        yield aside("No file of tripwires needs a change.")


def _edits(module: _Module) -> Iterator[Edit]:
    """The edits for one module.

    Raises TfmendError if one would overwrite a link or the user's own blocks, or be too large for tfmend to read again.
    """
    parsed, dependents = module.use.module, module.wanted.dependents
    # Terraform does not read .tofu files, so it must not see the tripwires of a block that is in one.
    is_tofu = any(
        parsed.location(dependent.labels).file.removesuffix(".json").endswith(".tofu") for dependent in dependents
    )
    # Every file that holds tripwires now is removed, unless it gets a new text below.
    texts = {Path(parsed.location(labels).file).name: "" for labels in parsed.wires}
    if dependents:
        texts[f"{FILE_STEM}.{'tofu' if is_tofu else 'tf'}"] = HEADER + "".join(map(pair_text, dependents))
    users_files = {
        Path(file).name for labels in parsed.blocks.keys() - parsed.wires for file, _ in parsed.blocks[labels]
    }
    for name, text in texts.items():
        path = Path(path_from(module.folder / name))
        old = decode(path.read_bytes()).replace("\r\n", "\n") if path.exists() else ""
        if name in users_files or path.is_symlink():
            problem = "it is a link, or holds blocks that tfmend did not write, so no file was changed"
            raise TfmendError(str(path), problem, "Move those blocks to another file, or remove the link.")
        if len(text.encode()) > MAX_SOURCE_BYTES:
            problem = "it would be larger than the limit of 64 MiB, so no file was changed"
            raise TfmendError(str(path), problem, "Split the module into smaller ones.")
        if old != text:
            added = sum(not is_covered(dependent) for dependent in dependents) if text else 0
            yield Edit(path, old, text, added)
