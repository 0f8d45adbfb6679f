"""Auditing a root module against its state's past versions."""

from dataclasses import replace
from functools import partial

from tfmend.errors import MUST_ACT
from tfmend.evidence.engines import TERRAFORM
from tfmend.evidence.state import State
from tfmend.recovery.choices import Choices
from tfmend.recovery.place import Place
from tfmend.recovery.planner import recover
from tfmend.report.model import Report
from tfmend.report.progress import Watcher, unwatched
from tfmend.report.roots.model import Survey
from tfmend.sources.config import folder_config, has_config
from tfmend.sources.selection import BACKEND, Selection
from tfmend.sources.shares import check_shareable, share_out
from tfmend.sources.terragrunt import is_unit
from tfmend.timeline.records import Evidence
from tfmend.verdicts.analyze import analyze
from tfmend.verdicts.gaps.audit import Audit
from tfmend.workflows.incident import load
from tfmend.workflows.place import own_command, root_module
from tfmend.workflows.survey import survey


def audit_root(selection: Selection, at: Watcher = unwatched) -> Report:
    return without_rules(selection) or load(_with_history(selection), at=at).report()


def audit_roots(selection: Selection, strict: bool, at: Watcher) -> Survey:
    selection = _with_history(selection)
    check_shareable(selection)
    shares = share_out(selection)
    return survey(
        shares, lambda root: audit_root(shares.of(root) or shares.bare(root), at), partial(exit_code, strict=strict)
    )


def exit_code(report: Report, strict: bool) -> int:
    is_unchecked = report.findings.unchecked or (strict and report.coverage.unseen)
    return MUST_ACT if any(each.verdict.needs_attention for each in report.findings.owed) else int(bool(is_unchecked))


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
