"""Changing things: the apply that keeps its evidence, and tainting. `apply`, `wizard` and `ci` share these."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tfmend.diagnosis.model import Kind
from tfmend.engine import Engine
from tfmend.errors import TfmendError
from tfmend.evidence.bundle import Settlement
from tfmend.evidence.formats import Kind as FileKind
from tfmend.evidence.formats import kind_of
from tfmend.evidence.identity import looks_made_up
from tfmend.evidence.log.model import Verb
from tfmend.evidence.plan.model import Plan
from tfmend.evidence.plan.reader import read_plan
from tfmend.report.terminal import Line, show
from tfmend.sources.files import read_bytes
from tfmend.sources.store import Store
from tfmend.text import plural, some_of
from tfmend.workflows.incident import Incident


class SavedPlan(NamedTuple):
    path: Path
    plan: Plan
    data: bytes
    """What to keep as evidence: the file itself, or its `show -json` when only the engine can read it."""


def tell(text: str, style: str = "") -> None:
    show([Line(text, style, hang="        ", tag="tfmend:", tag_style="bold")], stderr=True)


def saved_plan(engine: Engine, path: Path) -> SavedPlan:
    data = read_bytes(str(path))
    if kind_of(data) is FileKind.ENCRYPTED_PLAN:
        data = engine.capture("show", "-json", str(path.absolute()))
    return SavedPlan(path, read_plan(str(path), data), data)


def apply_and_keep(engine: Engine, store: Store, saved: SavedPlan, arguments: Sequence[str]) -> int:
    """The engine's exit code. The store must be held."""
    kept = store.begin(saved.data)
    try:
        code = engine.run(["apply", *arguments, str(saved.path.absolute())], kept.logs).code
    except TfmendError:  # it never started
        store.discard(kept)
        raise
    kept.finish(code)
    run = kept.run()
    # Where the id does not show a replacement, a receipt must outlive the log.
    nameless = [
        address
        for address, operations in (run.operations if run else {}).items()
        for each in operations
        if each.verb is Verb.CREATE and each.finished
        if not looks_made_up(each.id) or each.id == getattr(saved.plan.changes.get(address), "before_id", None)
    ]
    store.settle(nameless, Settlement.REPLACED, saved.plan)
    return code


def delete_evidence_if_settled(incident: Incident) -> bool:
    """Plans hold secrets, so they go as soon as they have nothing left to prove."""
    findings = incident.findings
    waiting = any(each.kind in (Kind.UNSAVED_STATE, Kind.ORPHAN) and each.blocks for each in findings.leftovers)
    if findings.owed or findings.unchecked or waiting:
        return False
    incident.store.clear(incident.evidence.state)
    return True


def taint_debts(incident: Incident) -> bool:
    """Write what is lost or at risk into the state. Says whether anything was tainted. The store must be held."""
    findings, evidence = incident.findings, incident.evidence
    if any(each.kind in (Kind.UNSAVED_STATE, Kind.LOCK) for each in findings.leftovers) or not all(
        run.saved_state for run in evidence.runs[-1:]
    ):
        tell("Nothing was tainted: the last run did not save its state, or could not lock it.", "yellow")
        return False
    blocks = {each: evidence.config.block(each) if evidence.config else None for each in findings.to_replace}
    if protected := [address for address, block in blocks.items() if block and block.prevent_destroy]:
        tell(f"Not tainted, since prevent_destroy would make every plan fail: {some_of(protected)}.", "yellow")
    if skipping := [address for address, block in blocks.items() if block and block.has_destroy_provisioner]:
        tell(f"A tainted object's destroy-time provisioners do not run: {some_of(skipping)}.", "yellow")
    tainted = []
    try:
        for address in (each for each in blocks if each not in protected):
            incident.engine.capture(*incident.place.engine("taint", str(address))[1:])
            tainted.append(address)
    finally:
        if tainted:
            tell(f"Tainted {plural(len(tainted), 'instance')}, which any plain plan now replaces: {some_of(tainted)}.")
            incident.store.settle(tainted, Settlement.TAINTED, evidence.attempts[-1].plan)
    return bool(tainted)
