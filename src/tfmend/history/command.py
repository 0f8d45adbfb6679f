"""Auditing a root module against its state's past versions."""

from dataclasses import replace
from functools import partial

from tfmend.core.analysis import analyze, trigger_graph
from tfmend.errors import MUST_ACT
from tfmend.history.walk.audit import Audit
from tfmend.incident.command_line import own_command, root_module
from tfmend.incident.load import load
from tfmend.read.engines import TERRAFORM
from tfmend.read.state import State
from tfmend.recover.planning.choices import Choices
from tfmend.recover.planning.operations import RunContext
from tfmend.recover.planning.planner import recover
from tfmend.report.report import Report
from tfmend.report.spinner import Watcher, unwatched
from tfmend.roots.evidence import check_shareable, evidence_by_root
from tfmend.roots.report import MultiRootReport, all_roots
from tfmend.runs.evidence import Evidence
from tfmend.system.root.config import folder_config, has_config
from tfmend.system.root.selection import BACKEND, Selection
from tfmend.system.root.terragrunt import is_unit


def audit_root(selection: Selection, at: Watcher = unwatched) -> Report:
    return without_rules(selection) or load(_with_history(selection), at=at).report()


def audit_roots(selection: Selection, strict: bool, at: Watcher) -> MultiRootReport:
    selection = _with_history(selection)
    check_shareable(selection)
    by_root = evidence_by_root(selection)
    return all_roots(
        by_root, lambda root: audit_root(by_root.of(root) or by_root.bare(root), at), partial(exit_code, strict=strict)
    )


def exit_code(report: Report, strict: bool) -> int:
    is_unchecked = report.findings.unchecked or (strict and report.coverage.unseen)
    return (
        MUST_ACT
        if any(each.verdict.needs_attention for each in report.findings.unfinished_replacements)
        else int(bool(is_unchecked))
    )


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
    findings = analyze(evidence, trigger_graph(evidence), Audit(""))
    place = RunContext(root, root.resolve(), TERRAFORM, None, own_command(), ())
    roles = ("plan", "state", "log", "next_plan", "receipts", "history")
    sources = {**dict.fromkeys(roles, ()), "config": (config.source,)}
    return Report(findings, recover(findings, evidence, place, Choices()), sources, evidence.engine)
