"""The sentences and the JSON for what `tfmend audit` found in the state's past versions, and for `tfmend accept`."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tfmend.core.findings import Dates
from tfmend.history.walk.audit import Audit
from tfmend.read.address import Address
from tfmend.read.state_versions import Stamp
from tfmend.report.lines import Line, paragraph
from tfmend.text import plural, some_of


def when_changed(dates: Dates, is_sure: bool) -> str:
    """A sentence, with no full stop, that names the state version in which the trigger changed."""
    changed = dates.changed
    commit = f", after commit {changed.commit[:8]}" if changed.commit else ""
    return f"Its trigger {'changed' if is_sure else 'may have fired'} in {_version(changed)}{commit}"


def how_old(dates: Dates) -> str:
    """A sentence, with no full stop, that says since when the state has had this same object."""
    since = _time(dates.dependent) or _version(dates.dependent)
    return f"This object dates from {since}{'' if dates.is_creation else ' or earlier'}"


def audit_coverage(audit: Audit) -> str:
    """Sentences on how far back the audit read, and on what it could not see."""
    if audit.oldest is None:
        return "No instance has a replace_triggered_by, so no version was read."
    sentences = [f"The audit read {plural(audit.versions, 'version')}, back to {_version(audit.oldest)}."]
    if audit.older and audit.is_bounded:
        sentences.append(f"It cannot see an earlier loss of {some_of(sorted(audit.older, key=Address.sort_key))}.")
    if audit.unreadable:
        sentences.append(f"It could not read {plural(audit.unreadable, 'version')}.")
    if audit.readable_since is not None:
        after = datetime.fromtimestamp(int(audit.readable_since) + 1, UTC)
        sentences.append(f"To search only the later ones, pass --since {after:%Y-%m-%dT%H:%M:%S%z}.")
    if audit.ignored_since:
        sentences.append("The versions have no times, so --since left none out.")
    return " ".join(sentences)


def accepted(addresses: Sequence[Address], path: Path | None, still_lost: Sequence[Address]) -> Iterator[Line]:
    """What `tfmend accept` says when it is done. `path` is the file to commit, if the acceptance went into one."""
    if path:
        yield paragraph(f"Accepted in {path}: {some_of(addresses)}. Commit that file to share it.")
    else:
        yield paragraph(f"Accepted: {some_of(addresses) if addresses else 'the state as it is'}.")
    if still_lost:
        yield paragraph(f"Still lost or at risk: {some_of(still_lost)}. To accept one of those, name it.")


def dates_json(dates: Dates | None) -> dict[str, Any] | None:
    if dates is None:
        return None
    return {
        "changed": _version_json(dates.changed),
        "dependent": _version_json(dates.dependent),
        "is_creation": dates.is_creation,
    }


def audit_json(audit: Audit | None) -> dict[str, Any] | None:
    if audit is None:
        return None
    return {
        "versions": audit.versions,
        "oldest": audit.oldest and _version_json(audit.oldest),
        "whole": not audit.older,
    }


def _version_json(stamp: Stamp) -> dict[str, Any]:
    written = None if stamp.written is None else datetime.fromtimestamp(int(stamp.written), UTC)
    return {"version": stamp.name, "serial": stamp.serial, "written": written, "commit": stamp.commit or None}


def _version(stamp: Stamp) -> str:
    """A state version's name for a sentence, with its serial and its time where they are known."""
    if stamp.name == str(stamp.serial) and stamp.written is None:
        return f"serial {stamp.serial}"
    facts = ", ".join(filter(None, ("" if stamp.serial is None else f"serial {stamp.serial}", _time(stamp))))
    return f"{stamp.name} ({facts})" if facts else stamp.name


def _time(stamp: Stamp) -> str:
    return "" if stamp.written is None else f"{datetime.fromtimestamp(stamp.written, UTC):%Y-%m-%d %H:%M} UTC"
