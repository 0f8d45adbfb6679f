"""Sharing out the evidence of a run over many roots, such as Terragrunt's `run --all`."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tfmend.errors import TfmendError, UsageError
from tfmend.read.formats import ERRORED_STATE
from tfmend.system.files import is_stream, read_bytes
from tfmend.system.root.find_roots import Root, find_roots
from tfmend.system.root.folder import Folder, log_file
from tfmend.system.root.selection import BACKEND, NOW, Selection, TimeLimit
from tfmend.system.root.terragrunt import CACHE
from tfmend.text import some_of


@dataclass
class EvidenceByRoot:
    flags: Selection
    roots: Sequence[Root]
    logs: dict[Root, list[tuple[str, str]]] = field(default_factory=dict)
    """Each log that holds a root, with the root's name in it."""
    strays: list[TfmendError] = field(default_factory=list)
    """What could be tied to no root, and so could hide a loss in any."""

    def bare(self, root: Root) -> Selection:
        flags, time_limit = self.flags, TimeLimit(self.flags.time_limit.is_allowed)
        return Selection(
            root.path,
            next_plan=flags.next_plan,
            engine=flags.engine,
            history=flags.history,
            since=flags.since,
            time_limit=time_limit,
        )

    def of(self, root: Root) -> Selection | None:
        """The root's evidence, or None. That spares pulling its state, for which Terragrunt would run init."""
        own = self.bare(root)
        logs = self.logs.get(root, [])
        if len(units := {unit for _, unit in logs if unit}) > 1:
            problem = f"the logs have several names for it ({some_of(sorted(units))})"
            raise TfmendError(str(root.path), problem, "Check it alone, with --unit.")
        # A unit that was planned and is in no log was skipped.
        plan = self._plan(root) if logs or not self.flags.logs else None
        if logs or plan:
            return replace(own, plan=plan, logs=[name for name, _ in logs], unit=min(units, default=None))
        return own if _holds_evidence(root.path) else None

    def _plan(self, root: Root) -> str | None:
        found = sorted(Path(self.flags.plan, root.name).glob("*.tfplan")) if self.flags.plan else []
        if len(found) > 1:
            raise TfmendError(str(found[0].parent), "it holds several plans", "Check this root alone, with --plan.")
        return str(found[0]) if found else None


def evidence_by_root(flags: Selection) -> EvidenceByRoot:
    """The roots below the folder, and which of the named logs hold each."""
    roots = find_roots(flags.folder or Path())
    by_root = EvidenceByRoot(flags, roots)
    by_folder = {os.path.realpath(root.path): root for root in roots}
    only = roots[0] if len(roots) == 1 else None
    top = (flags.folder or Path()).resolve()
    for name in flags.logs or ():
        try:
            units = log_file(name, read_bytes(name)).units
        except TfmendError as error:
            by_root.strays.append(error)
            continue
        base = _where_it_ran(units, top, Path(name))
        for unit in units:
            folder = Path(os.path.realpath(base / _folder_of(unit)))
            if root := by_folder.get(str(folder)) if unit else only:
                by_root.logs.setdefault(root, []).append((name, unit))
            elif not unit:
                step = "Put each root's log in its own folder, and leave --log out."
                by_root.strays.append(TfmendError(name, "its lines do not say which root they are from", step))
            elif folder.is_relative_to(top) or not _is_folder(folder):  # else it is beyond what was asked about
                step = "Give as DIR the folder where Terragrunt ran, or check that unit alone with --unit."
                by_root.strays.append(TfmendError(name, f"its unit {unit} is none of the roots", step))
    return by_root


def check_shareable(flags: Selection) -> None:
    next_plan = None if flags.next_plan == NOW else flags.next_plan
    single = {"--state": flags.state, "--config": flags.config, "--next-plan": next_plan, "--unit": flags.unit}
    if given := [flag for flag, value in single.items() if value]:
        raise UsageError(f"{given[0]} is about one root, so it cannot go with --recursive.")
    if flags.history not in (None, BACKEND):
        raise UsageError("With --recursive, --history takes only backend, since each root has its own.")
    if flags.plan and not Path(flags.plan).is_dir():
        raise UsageError("With --recursive, --plan takes the folder that Terragrunt's --out-dir wrote.")
    if any(name == "-" or (is_stream(name) and Path(name).exists()) for name in flags.logs or ()):
        raise UsageError("With --recursive, --log takes a file, since each root reads it again.")


def _folder_of(unit: str) -> str:
    return unit.replace("\\", "/").replace("\0", "").partition(CACHE)[0] or "."


def _where_it_ran(units: Collection[str], top: Path, log: Path) -> Path:
    """The folder that units are named from. One must serve for all, or prod/app could be taken for test/app."""
    candidates = (top, Path.cwd(), log.resolve().parent, *top.parents)
    return max(candidates, key=lambda base: sum(_is_folder(base / _folder_of(unit)) for unit in units))


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 - a log's text may be too long for a path, and pathlib would raise


def has_store(path: Path) -> bool:
    return (path / ".tfmend").exists()


def _holds_evidence(path: Path) -> bool:
    folder, unreadable = Folder(path), list[TfmendError]()
    if has_store(path) or folder.logs() or folder.plans(None, unreadable) or unreadable:
        return True
    # Terragrunt runs the engine two folders down in its cache.
    if unsaved := [*path.glob(ERRORED_STATE), *path.glob(f"{CACHE}/*/*/{ERRORED_STATE}")]:
        problem = "an apply could not save its state, and left no plan or log"
        raise TfmendError(str(unsaved[0]), problem, "Pass that apply's output with --log.")
    return False
