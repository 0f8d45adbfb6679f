"""The configuration as git had it at a given time. A commit's files are read only when a block is asked for."""

import posixpath
from bisect import bisect_right
from functools import cached_property
from pathlib import Path

from tfmend.address import Address, module_calls
from tfmend.engine import Engine
from tfmend.errors import TfmendError
from tfmend.evidence.config.model import ResourceBlock
from tfmend.evidence.config.modules import Config, Module
from tfmend.evidence.versions import Revision
from tfmend.sources.config import files_read_by, local_source

MAX_MODULES_HELD = 64


class Commits:
    def __init__(self, root: Path, today: Config, engine: str) -> None:
        self._git = Engine("git", root, {"GIT_LITERAL_PATHSPECS": "1", "GIT_NO_LAZY_FETCH": "1"})
        self._today, self._engine = today, engine
        self._modules: dict[tuple[str, str], Module] = {}
        self._blobs: dict[str, bytes] = {}

    def at(self, time: float | None) -> Revision | None:
        count = 0 if time is None else bisect_right(self._log, time, key=lambda each: each[0])
        if not count:
            return None
        commit = self._log[count - 1][1]
        following = _Tree(self, self._log[count][1]) if count < len(self._log) else self._today
        return Revision(commit, _Tree(self, commit), following)

    @cached_property
    def _log(self) -> list[tuple[int, str]]:
        """Each commit and its time, oldest first. Without git or a checkout, the state's own dependencies serve."""
        try:
            top = Path(self._git.capture("rev-parse", "--show-toplevel").decode().rstrip("\n")).resolve()
            folders = {each.folder for each in self._today.modules.values()}
            inside = sorted(each for each in folders if (self._git.folder / each).resolve().is_relative_to(top))
            listed = self._git.capture("rev-list", "--first-parent", "--timestamp", "HEAD", "--", *inside)
        except TfmendError:
            return []
        oldest_first = map(str.split, reversed(listed.decode().splitlines()))
        return sorted(((int(time), commit) for time, commit in oldest_first), key=lambda each: each[0])

    def module(self, commit: str, folder: str) -> Module:
        if (commit, folder) not in self._modules:
            if len(self._modules) >= MAX_MODULES_HELD:
                self._modules, self._blobs = {}, {}
            try:
                files = self._files(commit, folder)
            except TfmendError:  # outside the checkout, or not fetched
                files = {}
            self._modules[commit, folder] = Module(folder, files)
        return self._modules[commit, folder]

    def _files(self, commit: str, folder: str) -> dict[str, bytes]:
        listed = self._git.capture("ls-tree", "-z", commit, "--", f"{folder}/").decode(errors="replace")
        entries = (entry.partition("\t") for entry in listed.split("\0"))
        ids = {posixpath.basename(path): facts.split()[2] for facts, _, path in entries if facts.startswith("100")}
        names = files_read_by(self._engine, ids)
        for id_ in {ids[name] for name in names} - self._blobs.keys():
            self._blobs[id_] = self._git.capture("cat-file", "blob", id_)
        return {name: self._blobs[ids[name]] for name in names}


class _Tree:
    def __init__(self, commits: Commits, commit: str) -> None:
        self._commits, self._commit = commits, commit

    def block(self, address: Address) -> ResourceBlock | None:
        """The resource's block at this commit. None inside a module that is not in the repository."""
        module = self._commits.module(self._commit, ".")
        for call in module_calls(address.module):
            if not (folder := local_source(module.folder, module.module_sources().get(call))):
                return None
            module = self._commits.module(self._commit, folder)
        return module.resource(address.type, address.name)
