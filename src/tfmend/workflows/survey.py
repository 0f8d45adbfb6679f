"""Examining many roots, so that one root's error hides no other."""

from collections.abc import Callable

from tfmend.errors import TfmendError
from tfmend.report.model import Report
from tfmend.report.roots.model import RootResult, Survey
from tfmend.sources.roots import Root, RootKind
from tfmend.sources.shares import Shares


def survey(shares: Shares, examine: Callable[[Root], Report | None], exit_code: Callable[[Report], int]) -> Survey:
    """The result of each root. `examine` gives None for a root with no evidence."""
    results = []
    for root in shares.roots:
        try:
            report = _examined(root, examine)
        except TfmendError as error:
            results.append(RootResult(root.name, root.path, error.exit_code, error=error))
        else:
            results.append(RootResult(root.name, root.path, exit_code(report) if report else 0, report))
    return Survey(results, shares.strays)


def _examined(root: Root, examine: Callable[[Root], Report | None]) -> Report | None:
    if root.kind is RootKind.UNREADABLE:
        raise TfmendError(str(root.path), "it cannot be listed", "Check the path, its permissions and the disk.")
    try:
        return examine(root)
    except OSError as error:
        raise TfmendError.of(error, root.path) from None
