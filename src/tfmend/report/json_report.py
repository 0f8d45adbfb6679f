"""The JSON of the report and of `tfmend commands`. docs/report.schema.json describes the report."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any

import msgspec

from tfmend.core.actions.verdicts import JudgedAction
from tfmend.core.findings import Replacement, Work
from tfmend.core.updates import Update
from tfmend.failures.kinds import Failure, LeftoverKind
from tfmend.read.config.resource_block import Location
from tfmend.recover.planning.blockers import blocker_of
from tfmend.recover.planning.operations import Operation, Role
from tfmend.recover.planning.planner import Recovery
from tfmend.report.audit import audit_json, dates_json
from tfmend.report.leftovers import HOW_KNOWN, describe
from tfmend.report.progress import progress_json
from tfmend.report.reasons import explain, trigger_change
from tfmend.report.report import Report
from tfmend.report.script import if_owed
from tfmend.report.steps import steps_of, warnings

FORMAT_VERSION = "1.0"
MAX_PULLS_IN = 10
_ONLY_WITH_APPLY = (Role.REWIND, Role.APPLY, Role.RECORD, Role.INVOKE)


def json_report(report: Report) -> str:
    return dump(report_document(report))


def report_document(report: Report) -> dict[str, Any]:
    """The report as plain data, which a multi-root report embeds for each root module."""
    findings, name = report.findings, cache(str)

    def replacement_json(replacement: Replacement) -> dict[str, Any]:
        explanation = explain(replacement)
        pulls_in = (
            findings.cascade.of([replacement.address], MAX_PULLS_IN + 1) if replacement.verdict.needs_attention else []
        )
        return {
            "address": name(replacement.address),
            "verdict": replacement.verdict,
            "basis": "inferred" if replacement.is_inferred else "proven",
            "triggers": list(map(name, replacement.triggers)),
            "trigger_change": trigger_change(replacement),
            "reason": explanation.reason,
            **_file_and_line(replacement.location),
            "to_settle": explanation.advice,
            "history": dates_json(replacement.dates),
            "pulls_in": list(map(name, pulls_in[:MAX_PULLS_IN])),
            "pulls_in_more": len(pulls_in) > MAX_PULLS_IN,
        }

    return {
        "format_version": FORMAT_VERSION,
        "conclusion": " ".join(report.conclusion()),
        "retry_is_safe": report.retry_is_safe,
        "hazards": report.unsafe_conditions,
        "unchecked": report.unchecked,
        **report.coverage.as_json(),
        "progress": progress_json(report.recovery.plan_progress),
        "resume": report.recovery.resume,
        "replacements": list(map(replacement_json, findings.replacements)),
        "replace": list(map(name, findings.to_replace)),
        "pulled_in": list(map(name, findings.cascade.of(findings.to_replace))),
        "updates": list(map(_update, findings.updates)),
        "actions": list(map(_action, findings.actions)),
        "invoke": [str(action_call.action) for action_call in findings.to_invoke],
        "failures": list(map(_failure, findings.failures)),
        "leftovers": [
            {
                "kind": leftover.kind,
                "address": leftover.address and str(leftover.address),
                "detail": describe(leftover),
                "blocks": blocker_of(leftover) is not None,
                "known_by": HOW_KNOWN.get(leftover.situation),
                "id": leftover.logged_id or (leftover.handle if leftover.situation in HOW_KNOWN else None),
                "attributes": leftover.facts if leftover.kind is LeftoverKind.SAVED_UPDATE else (),
            }
            for leftover in findings.leftovers
        ],
        **_steps(report.recovery, report.recovery.operations),
        "lasting_fixes": [{"address": block, "fix": fix} for block, fix in report.lasting_fixes.items()],
        "notes": report.notes,
        "history": audit_json(findings.audit),
        "evidence": report.sources,
        "engine": {"name": report.engine.name or None, "version": report.engine.version or None},
    }


def json_commands(recovery: Recovery) -> str:
    """The output of `tfmend commands --format json`."""
    listed = [
        operation
        for operation in recovery.operations
        if recovery.choices.apply or operation.role not in _ONLY_WITH_APPLY
    ]
    return dump(
        {
            "format_version": FORMAT_VERSION,
            "replace": list(map(str, recovery.replace)),
            "invoke": [str(invocation.action_call.action) for invocation in recovery.invocations],
            "rewind": list(map(str, recovery.rewinds)),
            **_steps(recovery, listed),
        }
    )


def dump(document: object) -> str:
    """The document as indented JSON."""
    try:
        text = msgspec.json.encode(document)
    except UnicodeEncodeError:  # only the slower json module can write a file name that is not valid Unicode
        return json.dumps(document, indent=2)
    del document  # free its memory before the text is copied, since a large report takes as much as its text
    text = msgspec.json.format(text)
    return text.decode()


def _steps(recovery: Recovery, operations: Sequence[Operation]) -> dict[str, Any]:
    steps = [
        {
            "title": step.title,
            "argv": step.argv,
            "operation": step.operation.name,
            "detail": step.detail,
            "needs_judgement": step.needs_judgement,
            "blocker": step.operation.blocker,
            "stdout_to": step.stdout_to,
            "snippet": step.snippet,
        }
        for step in steps_of(recovery, operations)
    ]
    context = recovery.place
    return {
        "steps": steps,
        "directory": str(context.folder),
        "env": context.env,
        "variables": recovery.variables or (),
        "if_owed": if_owed(recovery),
        "warnings": warnings(recovery.side_effects),
    }


def _file_and_line(location: Location | None) -> dict[str, Any]:
    return {"file": location.file if location else None, "line": location.line if location else None}


def _update(update: Update) -> dict[str, Any]:
    return {"address": str(update.address), "attributes": update.attributes, **_verdict_fields(update)}


def _action(action: JudgedAction) -> dict[str, Any]:
    call = action.invocation
    return {"address": str(call.action), "trigger": str(call.trigger), "event": call.event, **_verdict_fields(action)}


def _verdict_fields(work: Work) -> dict[str, Any]:
    """The keys that updates and actions share. Their basis is always "proven": only a replacement can be inferred."""
    explanation = explain(work)
    return {
        "verdict": work.verdict,
        "basis": "proven",
        "reason": explanation.reason,
        "to_settle": explanation.advice,
        **_file_and_line(work.location),
    }


def _failure(failure: Failure) -> dict[str, Any]:
    return {
        "address": failure.address and str(failure.address),
        "cause": failure.cause,
        "operation": failure.operation,
        "elapsed_seconds": failure.seconds,
        **_file_and_line(failure.location),
        "message": failure.message,
        "advice": failure.advice,
        "guidance": " ".join(failure.guidance),
        "snippet": failure.snippet,
        "superseded": failure.superseded,
    }
