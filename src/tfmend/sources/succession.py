"""Following a state through a migration, a renamed workspace and a restored backup."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from tfmend.evidence.remarks import NoteKind, Remark
from tfmend.evidence.state import State
from tfmend.sources.store import Ledger, Store
from tfmend.timeline.identity import digest, looks_generated


def ledger_for(store: Store, state: State | None) -> Ledger:
    """A state's own ledger, or else the one that it had before a migration gave it a new lineage."""
    own = store.ledger_of(state)
    if state is None or not state.lineage or own.path.exists():
        return own
    former = (each for each in store.every_ledger() if each.path.name.startswith("lineage."))
    return next((Ledger(each.path, state.lineage) for each in former if _knows(each, state, store)), own)


def _knows(ledger: Ledger, state: State, store: Store) -> bool:
    """Whether it has seen most of the state's generated ids. Two stages can share every name, and an import."""
    key, checkpoint = ledger.record().key, ledger.last_checkpoint()
    kept = checkpoint.state("") if checkpoint else State("", {}, {})
    seen = {kept.attributes(item).get("id") for item in kept.objects.values()}
    for plan, run in (each.attempt(store.opener) for each in ledger.runs()):
        prior = plan.prior() or kept
        ids = (*(item.id for item in prior.objects.values()), *(step.id for _, step in (run.steps() if run else ())))
        seen.update(digest(each, key) for each in ids)
    known = [digest(item.id, key) in seen for item in state.objects.values() if looks_generated(item.id)]
    return 2 * sum(known) > len(known)


def open_elsewhere(store: Store, own: Ledger) -> Iterator[Remark]:
    """What the folder holds against other states than this ledger's."""
    paths = {own.path, *(each.path for each in own.older)}
    for ledger in (each for each in store.every_ledger() if each.path not in paths):
        record = ledger.record()
        # A run with no exit code may be at work right now.
        if record.open or any(run.exit_code.exists() and run.has_failed for run in ledger.runs()):
            workspace = record.workspace or unquote(ledger.path.name)
            whose = "another backend's state" if workspace == store.workspace else f"workspace {workspace}"
            folder = Path(store.root.name, ledger.path.name)
            yield Remark(NoteKind.OTHER_STATE, f"{whose} ({folder})", tuple(record.open) or ("a failed run",))
