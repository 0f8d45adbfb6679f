"""Which runs a folder has files of."""

from pathlib import Path


class Files:
    """Remembers which run wrote each file. Runs go by their numbers."""

    def __init__(self, folder: Path) -> None:
        self.guarded: set[int] = set()  # tfmend saw these whole, whatever it has kept
        self._folder = folder
        self._written: dict[Path, tuple[int, int]] = {}

    def note(self, run: int) -> None:
        """Credit this run with whatever is new or rewritten."""
        for path in (*self._folder.glob("*tfplan"), *self._folder.glob("*.log")):
            time = path.stat().st_mtime_ns
            if self._written.get(path, (None, None))[1] != time:
                self._written[path] = (run, time)

    def show(self, run: int) -> bool:
        return run in self.guarded or any(each == run for each, _ in self._written.values())

    @property
    def has_half_a_run(self) -> bool:
        """Whether its newest file is a log whose plan was not saved, or a plan with no log."""
        runs = [run for run, _ in self._written.values()]
        return bool(runs) and runs.count(max(runs)) == 1
