"""The work of `tfmend audit`: check one root module, or many, against the past versions of its state."""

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
from tfmend.recover.planning.planner import work_out_recovery
from tfmend.report.report import Report
from tfmend.report.spinner import Watcher, unwatched
from tfmend.roots.evidence import evidence_by_root, refuse_single_root_flags
from tfmend.roots.report import MultiRootReport, all_roots
from tfmend.runs.evidence import Evidence
from tfmend.system.root.config import folder_config, has_config
from tfmend.system.root.selection import BACKEND, Selection
from tfmend.system.root.terragrunt import is_unit


def audit_root(selection: Selection, at: Watcher = unwatched) -> Report:
    """Audit one root module. `at` is told how far the work has got, for the spinner."""
    return report_if_no_triggers(selection) or load(_with_history(selection), at=at).report()


def audit_roots(selection: Selection, strict: bool, at: Watcher) -> MultiRootReport:
    """Audit every root module below the selected folder, for `tfmend audit --recursive`."""
    selection = _with_history(selection)
    refuse_single_root_flags(selection)
    by_root = evidence_by_root(selection)
    return all_roots(
        by_root, lambda root: audit_root(by_root.of(root) or by_root.bare(root), at), partial(exit_code, strict=strict)
    )


def exit_code(report: Report, strict: bool) -> int:
    """3 if a replacement is lost, at risk or unknown. Otherwise 1 if the audit could not check something, or else 0.

    With `strict`, a span of state versions that was not checked for some object also gives 1.
    """
    is_unchecked = report.findings.unchecked or (strict and report.coverage.unseen)
    return (
        MUST_ACT
        if any(replacement.verdict.needs_attention for replacement in report.findings.unfinished_replacements)
        else int(bool(is_unchecked))
    )


def report_if_no_triggers(selection: Selection) -> Report | None:
    """The finished report for a root module that surely has no replace_triggered_by. None for any other root.

    Such a root has no replacement to lose, so neither its state nor its history is fetched.
    """
    root = selection.config or root_module(selection)
    # A Terragrunt unit's code lives elsewhere, and the copy in .terragrunt-cache may be out of date until Terragrunt
    # has pulled the state. So a unit is never judged here.
    config = folder_config(root, "") if has_config(root) and not is_unit(root) else None
    if config is None or config.with_triggers or config.unreadable or config.unread_modules:
        return None
    evidence = Evidence(state=State("", {}, {}), config=config)
    findings = analyze(evidence, trigger_graph(evidence), Audit(""))
    context = RunContext(root, root.resolve(), TERRAFORM, None, own_command(), ())
    roles = ("plan", "state", "log", "next_plan", "receipts", "history")
    sources = {**dict.fromkeys(roles, ()), "config": (config.source,)}
    return Report(findings, work_out_recovery(findings, evidence, context, Choices()), sources, evidence.engine)


def _with_history(selection: Selection) -> Selection:
    """The selection, with the backend as the source of past versions unless --history names a folder."""
    return replace(selection, history=selection.history or BACKEND)
