"""The JSON report. report.schema.json describes it."""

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
from tfmend.report.leftovers import describe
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
    findings, name = report.findings, cache(str)

    def replacement(each: Replacement) -> dict[str, Any]:
        words = explain(each)
        pulls_in = findings.cascade.of([each.address], MAX_PULLS_IN + 1) if each.verdict.needs_attention else []
        return {
            "address": name(each.address),
            "verdict": each.verdict,
            "basis": "inferred" if each.is_inferred else "proven",
            "triggers": list(map(name, each.triggers)),
            "trigger_change": trigger_change(each),
            "reason": words.reason,
            **_place(each.location),
            "to_settle": words.advice,
            "history": dates_json(each.dates),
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
        "replacements": list(map(replacement, findings.replacements)),
        "replace": list(map(name, findings.to_replace)),
        "pulled_in": list(map(name, findings.cascade.of(findings.to_replace))),
        "updates": list(map(_update, findings.updates)),
        "actions": list(map(_action, findings.actions)),
        "invoke": [str(each.action) for each in findings.to_invoke],
        "failures": list(map(_failure, findings.failures)),
        "leftovers": [
            {
                "kind": each.kind,
                "address": each.address and str(each.address),
                "detail": describe(each),
                "blocks": blocker_of(each) is not None,
                "attributes": each.facts if each.kind is LeftoverKind.SAVED_UPDATE else (),
            }
            for each in findings.leftovers
        ],
        **_steps(report.recovery, report.recovery.operations),
        "lasting_fixes": [{"address": block, "fix": fix} for block, fix in report.lasting_fixes.items()],
        "notes": report.notes,
        "history": audit_json(findings.audit),
        "evidence": report.sources,
        "engine": {"name": report.engine.name or None, "version": report.engine.version or None},
    }


def json_commands(recovery: Recovery) -> str:
    listed = [each for each in recovery.operations if recovery.choices.apply or each.role not in _ONLY_WITH_APPLY]
    return dump(
        {
            "format_version": FORMAT_VERSION,
            "replace": list(map(str, recovery.replace)),
            "invoke": [str(each.action_call.action) for each in recovery.invocations],
            "rewind": list(map(str, recovery.rewinds)),
            **_steps(recovery, listed),
        }
    )


def dump(document: object) -> str:
    try:
        text = msgspec.json.encode(document)
    except UnicodeEncodeError:  # a file's name that is not valid Unicode, which only the slower library can write
        return json.dumps(document, indent=2)
    del document  # a large one is as large again as its text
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
    place = recovery.place
    return {
        "steps": steps,
        "directory": str(place.folder),
        "env": place.env,
        "variables": recovery.variables or (),
        "if_owed": if_owed(recovery),
        "warnings": warnings(recovery.side_effects),
    }


def _place(location: Location | None) -> dict[str, Any]:
    return {"file": location.file if location else None, "line": location.line if location else None}


def _update(update: Update) -> dict[str, Any]:
    return {"address": str(update.address), "attributes": update.attributes, **_proven(update)}


def _action(action: JudgedAction) -> dict[str, Any]:
    call = action.invocation
    return {"address": str(call.action), "trigger": str(call.trigger), "event": call.event, **_proven(action)}


def _proven(work: Work) -> dict[str, Any]:
    words = explain(work)
    return {
        "verdict": work.verdict,
        "basis": "proven",
        "reason": words.reason,
        "to_settle": words.advice,
        **_place(work.location),
    }


def _failure(failure: Failure) -> dict[str, Any]:
    return {
        "address": failure.address and str(failure.address),
        "cause": failure.cause,
        "operation": failure.operation,
        "elapsed_seconds": failure.seconds,
        **_place(failure.location),
        "message": failure.message,
        "advice": failure.advice,
        "guidance": " ".join(failure.guidance),
        "snippet": failure.snippet,
        "superseded": failure.superseded,
    }
