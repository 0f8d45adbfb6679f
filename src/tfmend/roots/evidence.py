"""Working out which plans and logs belong to which root, after a run over many, such as Terragrunt's `run --all`."""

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
    """The roots below a folder, and the evidence for each."""

    flags: Selection
    """The evidence flags as the user gave them, for all roots together."""
    roots: Sequence[Root]
    logs: dict[Root, list[tuple[str, str]]] = field(default_factory=dict)
    """For each root, the logs with its output: pairs of the log's file name and what that log calls the unit."""
    unassigned: list[TfmendError] = field(default_factory=list)
    """An error for each log or unit that could not be matched to a root. Any root could have a loss hidden there."""

    def bare(self, root: Root) -> Selection:
        """The root's selection without a plan or a log: only its folder, and the flags that apply to every root."""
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
        """The root's selection, with its plan and logs. None if nothing shows that an apply ran there.

        The caller can then skip pulling the root's state, for which Terragrunt would run `init`.
        """
        selection = self.bare(root)
        logs = self.logs.get(root, [])
        if len(units := {unit for _, unit in logs if unit}) > 1:
            problem = f"it has several names in the logs ({some_of(sorted(units))})"
            raise TfmendError(str(root.path), problem, "Check it alone, with --unit.")
        # If logs were given and none mentions this unit, Terragrunt skipped it, so its plan was never applied.
        plan = self._plan(root) if logs or not self.flags.logs else None
        if logs or plan:
            return replace(selection, plan=plan, logs=[name for name, _ in logs], unit=min(units, default=None))
        return selection if _holds_evidence(root.path) else None

    def _plan(self, root: Root) -> str | None:
        """The root's plan in the folder that --plan names, which Terragrunt's --out-dir wrote."""
        plans = sorted(Path(self.flags.plan, root.name).glob("*.tfplan")) if self.flags.plan else []
        if len(plans) > 1:
            raise TfmendError(str(plans[0].parent), "it holds several plans", "Check this root alone, with --plan.")
        return str(plans[0]) if plans else None


def evidence_by_root(flags: Selection) -> EvidenceByRoot:
    """Find the roots below the folder, and match each unit in the --log files to its root."""
    roots = find_roots(flags.folder or Path())
    by_root = EvidenceByRoot(flags, roots)
    by_folder = {os.path.realpath(root.path): root for root in roots}
    only_root = roots[0] if len(roots) == 1 else None
    top = (flags.folder or Path()).resolve()
    for name in flags.logs or ():
        try:
            units = log_file(name, read_bytes(name)).units
        except TfmendError as error:
            by_root.unassigned.append(error)
            continue
        base = _where_terragrunt_ran(units, top, Path(name))
        for unit in units:
            folder = Path(os.path.realpath(base / _folder_of(unit)))
            if root := by_folder.get(str(folder)) if unit else only_root:
                by_root.logs.setdefault(root, []).append((name, unit))
            elif not unit:
                step = "Put each root's log in its own folder, and leave --log out."
                by_root.unassigned.append(TfmendError(name, "it does not say which root each line is from", step))
            elif folder.is_relative_to(top) or not _is_folder(folder):  # a real unit outside DIR is ignored
                step = "Give as DIR the folder where Terragrunt ran, or check that unit alone with --unit."
                by_root.unassigned.append(
                    TfmendError(name, f"it names the unit {unit}, which is none of the roots", step)
                )
    return by_root


def refuse_single_root_flags(flags: Selection) -> None:
    """Refuse the evidence flags that cannot be used with --recursive."""
    next_plan = None if flags.next_plan == NOW else flags.next_plan
    for_one_root = {"--state": flags.state, "--config": flags.config, "--next-plan": next_plan, "--unit": flags.unit}
    if given := [flag for flag, value in for_one_root.items() if value]:
        raise UsageError(f"{given[0]} is about one root, so it cannot go with --recursive.")
    if flags.history not in (None, BACKEND):
        raise UsageError("With --recursive, --history takes only backend, since each root has its own.")
    if flags.plan and not Path(flags.plan).is_dir():
        raise UsageError("With --recursive, --plan takes the folder that Terragrunt's --out-dir wrote.")
    if any(name == "-" or (is_stream(name) and Path(name).exists()) for name in flags.logs or ()):
        raise UsageError("With --recursive, --log takes a file, since each root reads it again.")


def has_store(path: Path) -> bool:
    return (path / ".tfmend").exists()


def _folder_of(unit: str) -> str:
    """The unit's folder, from its name in a log. That name may be a path into the unit's cache."""
    return unit.replace("\\", "/").replace("\0", "").partition(CACHE)[0] or "."


def _where_terragrunt_ran(units: Collection[str], top: Path, log: Path) -> Path:
    """The folder to which the log's unit names are relative: the candidate under which most of them exist.

    One folder is chosen for all units. If each unit chose its own, `app` in a log of prod could be taken for test/app.
    """
    candidates = (top, Path.cwd(), log.resolve().parent, *top.parents)
    return max(candidates, key=lambda base: sum(_is_folder(base / _folder_of(unit)) for unit in units))


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 - a log's text may be too long for a path, and pathlib would raise


def _holds_evidence(path: Path) -> bool:
    """Whether the root's own folder has a store, a log, a plan, or a backup to compare its local state with.

    Raises if it has only an errored.tfstate.
    """
    folder, unreadable = Folder(path), list[TfmendError]()
    if has_store(path) or folder.logs() or folder.plans(None, unreadable) or unreadable:
        return True
    # Terragrunt runs the engine two folders down in its cache.
    if unsaved := [*path.glob(ERRORED_STATE), *path.glob(f"{CACHE}/*/*/{ERRORED_STATE}")]:
        problem = "it is from an apply that could not save its state, and that left no plan or log"
        raise TfmendError(str(unsaved[0]), problem, "Pass that apply's output with --log.")
    return (path / "terraform.tfstate.backup").is_file()
