"""Many roots, for a person: a line for each, then the reports of those with something to say."""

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
from tfmend.report.remarks import Covered
from tfmend.report.script import script
from tfmend.report.text import opening, text_report
from tfmend.roots.report import MultiRootReport, RootResult, RootStatus
from tfmend.text import inert

_STYLES = {RootStatus.MUST_ACT: "bold red", RootStatus.UNCHECKED: "bold yellow", RootStatus.SAFE: "green"}
_WIDTH = max(len(each.spoken) for each in RootStatus) + 1


def roots_text(all_roots: MultiRootReport) -> Iterator[Line]:
    yield from opening(all_roots.conclusion(), all_roots.unchecked, all_roots.retry_is_safe)
    roots = all_roots.worst_first
    if roots:
        yield Line()
    for root in roots:
        tag = root.status.spoken.ljust(_WIDTH)
        yield Line(root.name, indent="  ", tag=tag, tag_style=_STYLES.get(root.status, "dim"))
    for root in (each for each in roots if each.has_details):
        yield from (Line(), Line(f"== {root.name} ==", "bold"))
        if root.report:
            yield from text_report(root.report)
        else:
            yield from opening(root.conclusion(), root.unchecked, is_safe=False)


def from_root(name: str, lines: Iterable[Line]) -> Iterator[Line]:
    """What tfmend says while it works on one of several roots."""
    return (line._replace(text=f"{name}: {line.text}") for line in lines)


# MERGED: Many roots, for a pull request or a job summary.


def roots_markdown(all_roots: MultiRootReport) -> str:
    """The report. To fit, it shortens each root's lists first, and then leaves out the roots that matter least."""
    roots = all_roots.worst_first
    halves = (len(roots) >> shift for shift in range(1, len(roots).bit_length() + 1))
    sizes = [(limit, len(roots), len(roots)) for limit in LIMITS]
    sizes += [(1, min(len(roots), 4 * count + 4), count) for count in halves]
    return first_that_fits(_sections(all_roots, roots, limit, rows, reports) for limit, rows, reports in sizes)


def _sections(
    all_roots: MultiRootReport, roots: Sequence[RootResult], limit: int, rows: int, reports: int
) -> Iterator[str]:
    yield from markdown_opening("tfmend", all_roots.conclusion(), all_roots.unchecked[:limit])
    if roots:
        yield "\n".join(("| Root | Status | Result |", "|---|---|---|", *map(_row, roots[:rows])))
    yield from cut(len(roots) - rows, "root")
    detailed = [each for each in roots if each.report and each.has_details]
    for root in detailed[:reports]:
        yield "---"
        yield from sections(root.report, limit, code(root.name)) if root.report else ()
    yield from cut(len(detailed) - reports, "root", "the details of {}")


def _row(root: RootResult) -> str:
    status = f"**{root.status.spoken}**" if root.needs_attention else root.status.spoken
    result = [*root.conclusion(), *(() if root.report else root.unchecked)]
    return f"| {code(root.name)} | {status} | {escaped(' '.join(result))} |"


# MERGED: Many roots as JSON. Each item of `roots` fits report.schema.json.

_LISTS = (
    *("hazards", "replacements", "replace", "pulled_in", "updates", "actions", "invoke", "failures", "leftovers"),
    *("steps", "variables", "if_owed", "warnings", "notes", "lasting_fixes"),
)
_EVIDENCE = ("plan", "state", "log", "config", "next_plan", "receipts", "history")


def roots_json(all_roots: MultiRootReport) -> str:
    return dump(
        {
            "format_version": FORMAT_VERSION,
            "conclusion": " ".join(all_roots.conclusion()),
            "retry_is_safe": all_roots.retry_is_safe,
            "unchecked": all_roots.unchecked,
            "roots": [
                {"root": each.name, "status": each.status, "exit_code": each.exit_code, **_report(each)}
                for each in all_roots.roots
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


# MERGED: Many roots as GitHub Actions' annotations and step outputs.

_UNCHECKED = "could not check"


def roots_annotations(all_roots: MultiRootReport, top_path: str) -> Iterator[str]:
    """Every root's annotations. `top_path` leads from the repository's root to the folder that was searched."""
    for root in all_roots.worst_first:
        if root.report:
            yield from annotations(root.report, posixpath.join(top_path, root.name), root.name)
        if root.status is RootStatus.UNCHECKED:
            yield annotation(Level.ERROR, _UNCHECKED, f"{root.name}: {' '.join(root.unchecked)}")
    yield from (annotation(Level.ERROR, _UNCHECKED, each) for each in all_roots.unchecked)


def roots_outputs(all_roots: MultiRootReport) -> str:
    roots = [each.name for each in all_roots.roots if each.needs_attention]
    invoke = [each.action for root in all_roots.roots if root.report for each in root.report.findings.to_invoke]
    return outputs(all_roots.to_replace, all_roots.retry_is_safe, invoke=invoke, roots=roots)


# MERGED: Many roots as JUnit XML: a suite for each.


def roots_junit(all_roots: MultiRootReport) -> str:
    suites = {f"tfmend.{root.name}": _cases(root) for root in all_roots.roots}
    if all_roots.unchecked:
        suites["tfmend"] = [evidence_case(JunitResult.ERROR, " ".join(all_roots.unchecked))]
    return junit(suites)


def _cases(root: RootResult) -> Iterable[JunitCase]:
    if root.report:
        return cases(root.report)
    return [evidence_case(JunitResult.ERROR if root.error else JunitResult.SKIPPED, " ".join(root.unchecked))]


# MERGED: The recoveries of many roots as one sh script. A root that stops does not stop the others.

_PREAMBLE = f"""\
#!/bin/sh
# Each root has a subshell. The exit code is {MUST_ACT} if any root's is, and otherwise 1 if any failed.
set +e
worst=0
ended() {{ if [ "$1" -eq {MUST_ACT} ] || [ "$worst" -eq {MUST_ACT} ]; then worst={MUST_ACT}; \
elif [ "$1" -ne 0 ]; then worst=1; fi; }}
"""


def roots_script(all_roots: MultiRootReport, locate: Callable[[PurePath], str]) -> str:
    """The script, which is empty when there is nothing to run. `locate` spells a root's folder."""
    parts = list(_recoveries(all_roots, locate))
    if not parts:
        return ""
    doubts = [f"{each.name}: {' '.join(each.unchecked)}" for each in all_roots.having(RootStatus.UNCHECKED)]
    parts += [f"{_say(f'Could not check: {each}')}\nended 1\n" for each in (*doubts, *all_roots.unchecked)]
    return "\n".join((_PREAMBLE, *parts, 'exit "$worst"\n'))


def _recoveries(all_roots: MultiRootReport, locate: Callable[[PurePath], str]) -> Iterator[str]:
    for root in all_roots.roots:
        if root.report and (body := script(root.report.recovery, locate(root.report.recovery.place.folder))):
            body = body.removeprefix("#!/bin/sh\n")
            # With `|| ...` after it, the subshell's `set -e` would be off.
            yield f"{_say(f'== {root.name} ==')}\n(\n{body})\nended $?\n"


def _say(text: str) -> str:
    quoted = shlex.quote(inert(text))
    return f"printf '%s\\n' {quoted} >&2"
