"""The JSON report. report.schema.json describes it."""

from functools import cache
from typing import Any

import msgspec

from tfmend.diagnosis.model import Failure
from tfmend.evidence.config.model import Location
from tfmend.recovery.model import Recovery
from tfmend.report.model import Report
from tfmend.verdicts.findings import Replacement, Verdict

FORMAT_VERSION = "1.0"
MAX_PULLS_IN = 10


def json_report(report: Report) -> str:
    findings, name = report.findings, cache(str)

    def replacement(each: Replacement) -> dict[str, Any]:
        settled = each.verdict in (Verdict.DONE, Verdict.PENDING)
        pulls_in = [] if settled else findings.cascade([each.address], MAX_PULLS_IN + 1)
        return {
            "address": name(each.address),
            "verdict": each.verdict,
            "triggers": list(map(name, each.triggers)),
            "reason": each.reason,
            **_place(each.location),
            "to_settle": each.to_settle,
            "pulls_in": list(map(name, pulls_in[:MAX_PULLS_IN])),
            "pulls_in_more": len(pulls_in) > MAX_PULLS_IN,
        }

    return dump(
        {
            "format_version": FORMAT_VERSION,
            "conclusion": " ".join(report.conclusion()),
            "retry_is_safe": report.retry_is_safe,
            "hazards": report.hazards,
            "unchecked": findings.unchecked,
            "replacements": list(map(replacement, findings.replacements)),
            "replace": list(map(name, findings.to_replace)),
            "pulled_in": list(map(name, findings.cascade(findings.to_replace, None))),
            "failures": list(map(_failure, findings.failures)),
            "leftovers": [
                {
                    "kind": each.kind,
                    "address": each.address and str(each.address),
                    "detail": each.detail,
                    "blocks": each.blocks,
                    "attributes": each.attributes,
                }
                for each in findings.leftovers
            ],
            **_steps(report.recovery),
            "notes": findings.notes,
            "evidence": report.sources,
            "engine": {"name": report.engine.name or None, "version": report.engine.version or None},
        }
    )


def json_commands(recovery: Recovery) -> str:
    return dump({"format_version": FORMAT_VERSION, "replace": list(map(str, recovery.replace)), **_steps(recovery)})


def dump(document: object) -> str:
    return msgspec.json.format(msgspec.json.encode(document)).decode()


def _steps(recovery: Recovery) -> dict[str, Any]:
    steps = [
        {
            "title": step.title,
            "argv": step.argv,
            "role": step.role,
            "detail": step.detail,
            "needs_judgement": step.needs_judgement,
            "blocker": step.blocker,
            "stdout_to": step.stdout_to,
        }
        for step in recovery.steps
    ]
    place = recovery.place
    return {
        "steps": steps,
        "directory": str(place.folder),
        "env": place.env,
        "variables": recovery.variables,
        "warnings": recovery.warnings,
    }


def _place(location: Location | None) -> dict[str, Any]:
    return {"file": location.file if location else None, "line": location.line if location else None}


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
