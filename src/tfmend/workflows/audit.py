"""Auditing a root module against its state's past versions."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tfmend.address import Address
from tfmend.errors import MUST_ACT, TfmendError
from tfmend.evidence.engines import TERRAFORM
from tfmend.evidence.state import State
from tfmend.recovery.choices import Choices
from tfmend.recovery.place import Place
from tfmend.recovery.planner import recover
from tfmend.report.model import Report
from tfmend.report.progress import Watcher, unwatched
from tfmend.report.roots.model import Survey
from tfmend.sources.accepted import accept
from tfmend.sources.config import folder_config, has_config
from tfmend.sources.selection import BACKEND, Selection
from tfmend.sources.shares import check_shareable, share_out
from tfmend.sources.terragrunt import is_unit
from tfmend.text import some_of
from tfmend.timeline.records import Evidence
from tfmend.verdicts.analyze import analyze
from tfmend.verdicts.gaps.audit import Audit
from tfmend.verdicts.rules import Verdict
from tfmend.workflows.incident import load
from tfmend.workflows.place import own_command, root_module
from tfmend.workflows.survey import survey

_TO_ACT_ON = (Verdict.LOST, Verdict.AT_RISK, Verdict.UNKNOWN)


def audit_root(selection: Selection, at: Watcher = unwatched) -> Report:
    return without_rules(selection) or load(_with_history(selection), at=at).report()


def audit_roots(selection: Selection, at: Watcher) -> Survey:
    selection = _with_history(selection)
    check_shareable(selection)
    shares = share_out(selection)
    return survey(shares, lambda root: audit_root(shares.of(root) or shares.bare(root), at), exit_code)


def accept_losses(selection: Selection, addresses: Sequence[Address], at: Watcher) -> Path:
    """Record the losses as accepted, and return the file that now holds them."""
    incident = load(_with_history(selection), at=at)
    state, owed = incident.evidence.state, {each.address for each in incident.findings.having(*_TO_ACT_ON)}
    if others := [each for each in addresses if each not in owed]:
        raise TfmendError(
            some_of(others), "the audit finds no loss there", "Give an address as `tfmend audit` prints it."
        )
    if state is None or state.serial is None:
        raise TfmendError("--accept", "the state shows no serial", "Pass the raw state, or leave --state out.")
    return accept(addresses, root_module(selection), state.lineage, state.serial)


def exit_code(report: Report) -> int:
    return MUST_ACT if report.findings.having(*_TO_ACT_ON) else int(bool(report.findings.unchecked))


def _with_history(selection: Selection) -> Selection:
    return replace(selection, history=selection.history or BACKEND)


def without_rules(selection: Selection) -> Report | None:
    """The report on a root that has no replace_triggered_by, for which nothing is fetched."""
    root = selection.config or root_module(selection)
    # A unit's code is elsewhere, and the copy in its cache may be old until Terragrunt has pulled the state.
    config = folder_config(root, "") if has_config(root) and not is_unit(root) else None
    if config is None or config.with_triggers or config.unreadable or config.unread_modules:
        return None
    evidence = Evidence(state=State("", {}, {}), config=config)
    findings = analyze(evidence, Audit(""))
    place = Place(root, root.resolve(), TERRAFORM, None, own_command(), ())
    roles = ("plan", "state", "log", "next_plan", "receipts", "history")
    sources = {**dict.fromkeys(roles, ()), "config": (config.source,)}
    return Report(findings, recover(findings, evidence, place, Choices()), sources, evidence.engine)
