"""A report on many roots in each format: text, Markdown, JSON, GitHub annotations and outputs, JUnit, and a script.

Each format wraps the one for a single root, from tfmend.report.
"""

import posixpath
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import PurePath
from typing import Any

from tfmend.errors import MUST_ACT
from tfmend.report.github import Level, annotation, annotations, outputs
from tfmend.report.json_report import FORMAT_VERSION, dump, report_document
from tfmend.report.junit import JunitCase, JunitResult, cases, evidence_case, junit
from tfmend.report.lines import Line
from tfmend.report.markdown import LIMITS, code, cut, escaped, first_that_fits, sections
from tfmend.report.markdown import opening as markdown_opening
from tfmend.report.remarks import CheckedHistory
from tfmend.report.script import script
from tfmend.report.text import opening, text_report
from tfmend.roots.report import MultiRootReport, RootResult, RootStatus
from tfmend.text import inert

_STYLES = {RootStatus.MUST_ACT: "bold red", RootStatus.UNCHECKED: "bold yellow", RootStatus.SAFE: "green"}
_STATUS_WIDTH = max(len(status.spoken) for status in RootStatus) + 1

_JSON_LIST_KEYS = (
    *("hazards", "replacements", "replace", "pulled_in", "updates", "actions", "invoke", "failures", "leftovers"),
    *("steps", "variables", "if_owed", "warnings", "notes", "lasting_fixes"),
)
_JSON_EVIDENCE_KEYS = ("plan", "state", "log", "config", "next_plan", "receipts", "history")

_UNCHECKED_TITLE = "could not check"

_SCRIPT_PREAMBLE = f"""\
#!/bin/sh
# Each root has a subshell. The exit code is {MUST_ACT} if any root's is, and otherwise 1 if any failed.
set +e
worst=0
ended() {{ if [ "$1" -eq {MUST_ACT} ] || [ "$worst" -eq {MUST_ACT} ]; then worst={MUST_ACT}; \
elif [ "$1" -ne 0 ]; then worst=1; fi; }}
"""


def roots_text(all_roots: MultiRootReport, is_verbose: bool = False) -> Iterator[Line]:
    """A line for each root, then the full reports of the roots that have something to show."""
    yield from opening(all_roots.conclusion(), all_roots.unchecked, all_roots.retry_is_safe)
    roots = all_roots.worst_first
    if roots:
        yield Line()
    for root in roots:
        tag = root.status.spoken.ljust(_STATUS_WIDTH)
        yield Line(root.name, indent="  ", tag=tag, tag_style=_STYLES.get(root.status, "dim"))
    for root in (root for root in roots if root.has_details):
        yield from (Line(), Line(f"== {root.name} ==", "bold"))
        if root.report:
            yield from text_report(root.report, is_verbose)
        else:
            yield from opening(root.conclusion(), root.unchecked, is_safe=False)


def from_root(name: str, lines: Iterable[Line]) -> Iterator[Line]:
    """Put the root's name before each line that tfmend prints while it works on that root."""
    return (line._replace(text=f"{name}: {line.text}") for line in lines)


def roots_markdown(all_roots: MultiRootReport) -> str:
    """The report for a pull-request comment or a job summary.

    To fit GitHub's size limit, it first shortens each root's lists, and then leaves out the roots that matter least.
    """
    roots = all_roots.worst_first
    halves = (len(roots) >> shift for shift in range(1, len(roots).bit_length() + 1))
    sizes = [(limit, len(roots), len(roots)) for limit in LIMITS]
    sizes += [(1, min(len(roots), 4 * count + 4), count) for count in halves]
    return first_that_fits(_markdown_sections(all_roots, roots, limit, rows, reports) for limit, rows, reports in sizes)


def _markdown_sections(
    all_roots: MultiRootReport, roots: Sequence[RootResult], limit: int, rows: int, reports: int
) -> Iterator[str]:
    """One draft: at most `limit` items in each list, `rows` roots in the table, and `reports` roots in detail."""
    yield from markdown_opening("tfmend", all_roots.conclusion(), all_roots.unchecked[:limit])
    if roots:
        yield "\n".join(("| Root | Status | Result |", "|---|---|---|", *map(_markdown_row, roots[:rows])))
    yield from cut(len(roots) - rows, "root")
    detailed = [root for root in roots if root.report and root.has_details]
    for root in detailed[:reports]:
        yield "---"
        yield from sections(root.report, limit, code(root.name)) if root.report else ()
    yield from cut(len(detailed) - reports, "root", "the details of {}")


def _markdown_row(root: RootResult) -> str:
    status = f"**{root.status.spoken}**" if root.needs_attention else root.status.spoken
    result = [*root.conclusion(), *(() if root.report else root.unchecked)]
    return f"| {code(root.name)} | {status} | {escaped(' '.join(result))} |"


def roots_json(all_roots: MultiRootReport) -> str:
    """The report as JSON. Each item of `roots` fits report.schema.json."""
    return dump(
        {
            "format_version": FORMAT_VERSION,
            "conclusion": " ".join(all_roots.conclusion()),
            "retry_is_safe": all_roots.retry_is_safe,
            "unchecked": all_roots.unchecked,
            "roots": [
                {"root": root.name, "status": root.status, "exit_code": root.exit_code, **_root_document(root)}
                for root in all_roots.roots
            ],
        }
    )


def _root_document(root: RootResult) -> dict[str, Any]:
    if root.report:
        return report_document(root.report)
    # A root with no report gets the same keys, empty, so that a program that reads them needs no special case.
    return {
        "format_version": FORMAT_VERSION,
        "conclusion": " ".join(root.conclusion()),
        "retry_is_safe": False,
        "unchecked": root.unchecked,
        **dict.fromkeys(_JSON_LIST_KEYS, ()),
        "directory": str(root.folder),
        "env": {},
        **dict.fromkeys(("history", "progress", "resume")),
        **CheckedHistory(None, [], []).as_json(),
        "evidence": dict.fromkeys(_JSON_EVIDENCE_KEYS, ()),
        "engine": {"name": None, "version": None},
    }


def roots_annotations(all_roots: MultiRootReport, top_path: str) -> Iterator[str]:
    """Every root's GitHub annotations. `top_path` is the searched folder's path in the repository."""
    for root in all_roots.worst_first:
        if root.report:
            yield from annotations(root.report, posixpath.join(top_path, root.name), root.name)
        if root.status is RootStatus.UNCHECKED:
            yield annotation(Level.ERROR, _UNCHECKED_TITLE, f"{root.name}: {' '.join(root.unchecked)}")
    yield from (annotation(Level.ERROR, _UNCHECKED_TITLE, reason) for reason in all_roots.unchecked)


def roots_outputs(all_roots: MultiRootReport) -> str:
    """The step outputs for GitHub Actions."""
    roots = [root.name for root in all_roots.roots if root.needs_attention]
    invoke = [call.action for root in all_roots.roots if root.report for call in root.report.findings.to_invoke]
    return outputs(all_roots.to_replace, all_roots.retry_is_safe, invoke=invoke, roots=roots)


def roots_junit(all_roots: MultiRootReport) -> str:
    """The report as JUnit XML, with a test suite for each root."""
    suites = {f"tfmend.{root.name}": _junit_cases(root) for root in all_roots.roots}
    if all_roots.unchecked:
        suites["tfmend"] = [evidence_case(JunitResult.ERROR, " ".join(all_roots.unchecked))]
    return junit(suites)


def _junit_cases(root: RootResult) -> Iterable[JunitCase]:
    if root.report:
        return cases(root.report)
    return [evidence_case(JunitResult.ERROR if root.error else JunitResult.SKIPPED, " ".join(root.unchecked))]


def roots_script(all_roots: MultiRootReport, locate: Callable[[PurePath], str]) -> str:
    """One sh script with the recovery of every root. A root that fails does not stop the others.

    The script is empty when there is nothing to run. `locate` gives the path by which it reaches a root's folder.
    """
    parts = list(_recoveries(all_roots, locate))
    if not parts:
        return ""
    unchecked_roots = [f"{root.name}: {' '.join(root.unchecked)}" for root in all_roots.having(RootStatus.UNCHECKED)]
    parts += [
        f"{_print_command(f'Could not check: {reason}')}\nended 1\n"
        for reason in (*unchecked_roots, *all_roots.unchecked)
    ]
    return "\n".join((_SCRIPT_PREAMBLE, *parts, 'exit "$worst"\n'))


def _recoveries(all_roots: MultiRootReport, locate: Callable[[PurePath], str]) -> Iterator[str]:
    for root in all_roots.roots:
        if root.report and (body := script(root.report.recovery, locate(root.report.recovery.place.folder))):
            body = body.removeprefix("#!/bin/sh\n")
            # `ended` gets a line of its own, because `( ... ) || ended` would turn off `set -e` in the subshell.
            yield f"{_print_command(f'== {root.name} ==')}\n(\n{body})\nended $?\n"


def _print_command(text: str) -> str:
    quoted = shlex.quote(inert(text))
    return f"printf '%s\\n' {quoted} >&2"
