"""Keeping each module's generated file of tripwires true."""

import difflib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from tfmend.check.dependents import Dependent
from tfmend.check.finding import Finding
from tfmend.check.report import Edit, Edits
from tfmend.check.rules import outdated_tripwires
from tfmend.check.rules.outdated_tripwires import Use, Wiring, wiring_of
from tfmend.check.subject import Subject
from tfmend.check.tripwires import FILE_STEM, HEADER, OLDEST_ENGINE, is_covered, pair_text
from tfmend.errors import TfmendError
from tfmend.read.config.engine_version import oldest_allowed
from tfmend.read.config.modules import Calls
from tfmend.report.lines import Line, aside
from tfmend.system.root.terragrunt import CACHE
from tfmend.text import decode, printable, some_of


class _Module(NamedTuple):
    root: str
    folder: Path
    use: Use
    wiring: Wiring


class Tripwires:
    """The modules of some roots below `top`, each once however often it is called."""

    def __init__(self, top: Path, subjects: Mapping[str, Subject]) -> None:
        uses: dict[Path, list[tuple[str, Use]]] = {}
        for root, subject in subjects.items():
            dependents: dict[Calls, list[Dependent]] = {}
            for each in subject.dependents:
                dependents.setdefault(each.calls, []).append(each)
            for calls, module in subject.modules.items():
                folder = (top / root / module.folder).resolve()
                if not subject.is_installed(calls) and {".terraform", CACHE}.isdisjoint(folder.parts):
                    uses.setdefault(folder, []).append((root, Use(subject, calls, dependents.get(calls, ()))))
        inside = top.resolve()
        self._modules = [
            _Module(root, folder, use, wiring_of([each for _, each in own], not folder.is_relative_to(inside)))
            for folder, own in uses.items()
            for root, use in own[:1]
            if not use.module.unparsed and not use.module.unparsed_blocks
        ]

    def findings(self) -> Iterator[tuple[str, Finding]]:
        for root, _, use, wiring in self._modules:
            yield from ((root, each) for each in outdated_tripwires.find(use, wiring))

    def edits(self) -> Edits:
        found = Edits([], [], [])
        for module in self._modules:
            found.files.extend(_edits(module))
            found.left_out.extend((str(each.block), why) for each, why in module.wiring.left_out)
            is_new = module.wiring.dependents and not module.use.module.wires
            if is_new and () < oldest_allowed(module.use.module) < OLDEST_ENGINE:
                found.allow_old_engines.append(os.path.relpath(module.folder))
        return found


def _edits(module: _Module) -> Iterator[Edit]:
    parsed, dependents = module.use.module, module.wiring.dependents
    # Terraform must not see the pair of a block that only OpenTofu reads.
    is_tofu = any(parsed.location(each.labels).file.removesuffix(".json").endswith(".tofu") for each in dependents)
    texts = {Path(parsed.location(each).file).name: "" for each in parsed.wires}
    if dependents:
        texts[f"{FILE_STEM}.{'tofu' if is_tofu else 'tf'}"] = HEADER + "".join(map(pair_text, dependents))
    own = {Path(file).name for labels in parsed.blocks.keys() - parsed.wires for file, _ in parsed.blocks[labels]}
    for name, text in texts.items():
        path = Path(os.path.relpath(module.folder / name))
        old = decode(path.read_bytes()).replace("\r\n", "\n") if path.exists() else ""
        if name in own or path.is_symlink():
            problem = "it is a link, or holds blocks that tfmend did not write, so no file was changed"
            raise TfmendError(str(path), problem, "Move those blocks to another file, or remove the link.")
        if old != text:
            added = sum(not is_covered(each) for each in dependents) if text else 0
            yield Edit(path, old, text, added)


def write(edits: Edits) -> None:
    for each in edits.files:
        if each.new:
            each.path.write_text(each.new, encoding="utf-8", newline="\n")
        else:
            each.path.unlink()


# MERGED: What `--fix` has written, or would.


def unified_diff(edits: Edits) -> Iterator[str]:
    for path, old, new, _ in edits.files:
        before, after = (path.as_posix() if text else "/dev/null" for text in (old, new))
        yield from map(printable, difflib.unified_diff(old.splitlines(), new.splitlines(), before, after, lineterm=""))


def edit_lines(edits: Edits, is_written: bool) -> Iterator[Line]:
    wrote, removed = ("Wrote", "Removed") if is_written else ("--fix would write", "--fix would remove")
    yield from (aside(f"{wrote if each.new else removed} {each.path}.") for each in edits.files)
    yield from (aside(f"{block} gets no tripwire: {why}.", "yellow") for block, why in edits.left_out)
    if edits.allow_old_engines:
        yield aside(f"Tripwires need Terraform 1.5, so raise required_version in {some_of(edits.allow_old_engines)}.")
    if any(each.newly_covered for each in edits.files):
        yield aside("A tripwire cannot see a loss from before it was applied, so run `tfmend audit` once first.")
    if not edits.files:
        yield aside("No file of tripwires needs a change.")
