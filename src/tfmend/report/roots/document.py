"""Many roots as JSON. Each item of `roots` fits report.schema.json."""

from typing import Any

from tfmend.report.coverage import Covered
from tfmend.report.document import FORMAT_VERSION, dump, report_document
from tfmend.report.roots.model import RootResult, Survey

_LISTS = (
    *("hazards", "replacements", "replace", "pulled_in", "updates", "actions", "invoke", "failures", "leftovers"),
    *("steps", "variables", "if_owed", "warnings", "notes", "lasting_fixes"),
)
_EVIDENCE = ("plan", "state", "log", "config", "next_plan", "receipts", "history")


def json_survey(survey: Survey) -> str:
    return dump(
        {
            "format_version": FORMAT_VERSION,
            "conclusion": " ".join(survey.conclusion()),
            "retry_is_safe": survey.retry_is_safe,
            "unchecked": survey.unchecked,
            "roots": [
                {"root": each.name, "status": each.status, "exit_code": each.exit_code, **_report(each)}
                for each in survey.roots
            ],
        }
    )


def _report(root: RootResult) -> dict[str, Any]:
    if root.report:
        return report_document(root.report)
    # The same keys, so that a program needs no second case.
    return {
        "format_version": FORMAT_VERSION,
        "conclusion": " ".join(root.conclusion()),
        "retry_is_safe": False,
        "unchecked": root.unchecked,
        **dict.fromkeys(_LISTS, ()),
        "directory": str(root.folder),
        "env": {},
        **dict.fromkeys(("history", "progress", "resume")),
        **Covered(None, [], []).as_json(),
        "evidence": dict.fromkeys(_EVIDENCE, ()),
        "engine": {"name": None, "version": None},
    }
