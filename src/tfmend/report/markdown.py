"""The report as Markdown, for a pull request's comment or a job's summary, with its two Mermaid diagrams."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from tfmend.core.findings import Work
from tfmend.core.plan_progress import Picture
from tfmend.core.verdicts import Verdict, WorkKind
from tfmend.lazy import nx
from tfmend.recover.planning.choices import Shell
from tfmend.recover.planning.operations import Role
from tfmend.report.phrases import (
    ADVICE,
    LASTING_FIXES_HEADING,
    after_the_trees,
    before_finishing,
    command_line,
    failure_facts,
    finishing_command,
)
from tfmend.report.progress import MAX_NAMES, rows, summary
from tfmend.report.reasons import explain, spoken
from tfmend.report.report import Report
from tfmend.report.steps import steps_of, warnings
from tfmend.report.trigger_trees import Branch, trigger_trees
from tfmend.text import plural, printable, shorten

MAX_BYTES = 60_000
"""GitHub refuses a comment of more than 65,536 characters."""

LIMITS = (50, 20, 8, 3, 1)
"""The limits to try on the length of each list. The first limit with which the report fits in a comment is used."""
COULD_NOT_CHECK = "### tfmend: Could not check for lost replacements.\n\nThe step's log says why.\n"

MAX_PICTURED = 15
"""How many resource blocks the diagram of failures shows."""

_REPEATED_STEPS = {Role.LEFTOVER: "on leftovers, due before the plan", Role.INVOKE: "on actions"}
"""The roles of which a recovery can have any number of steps, with the words for the steps that are cut."""
_TABLES = {
    WorkKind.REPLACEMENT: ("", "Instance and trigger", "instance"),
    WorkKind.UPDATE: ("#### Updates", "Instance", "update"),
    WorkKind.ACTION: ("#### Actions", "Action and trigger", "action"),
}
"""For each kind of work: the table's heading, the title of its column of addresses, and the word for one row."""

_RED = "#cf222e"
_COLOURS = {Verdict.LOST: _RED, Verdict.AT_RISK: "#9a6700", Verdict.UNKNOWN: "#8250df", Verdict.PENDING: "#0969da"}


def markdown_report(report: Report) -> str:
    return first_that_fits(sections(report, limit) for limit in LIMITS)


def first_that_fits(drafts: Iterable[Iterable[str]]) -> str:
    """The first draft that fits in a comment, or else the last draft. A draft is a series of paragraphs."""
    for draft in drafts:
        text = "\n\n".join(draft) + "\n"
        if len(text.encode()) <= MAX_BYTES:
            break
    return text


def sections(report: Report, limit: int, title: str = "tfmend") -> Iterator[str]:
    """The report's paragraphs. `limit` is the most items that any one list may have."""
    plan_progress = report.plan_progress
    yield from opening(
        title, [*([summary(plan_progress)] if plan_progress else ()), *report.conclusion()], report.unchecked[:limit]
    )
    yield from _plan_progress(report, min(limit, MAX_PICTURED))
    for kind in WorkKind:
        yield from _table(kind, report.findings.unfinished(kind), limit)
        if kind is WorkKind.REPLACEMENT:
            yield from _under_their_triggers(report, limit)
    yield from _failures(report, min(limit, 10))
    yield from _steps(report, limit)
    if report.lasting_fixes:
        yield from (f"#### {LASTING_FIXES_HEADING}", *dict.fromkeys(report.lasting_fixes.values()))
    for label, remarks in (("Warning", warnings(report.recovery.side_effects)), ("Note", report.notes)):
        yield from (f"**{label}:** {escaped(remark)}" for remark in remarks[:limit])
        yield from cut(len(remarks) - limit, label.lower())
    yield f"Evidence: {escaped(report.used)}"


def opening(title: str, conclusion: Sequence[str], unchecked: Sequence[str]) -> Iterator[str]:
    """The headline as a heading, and then the other conclusions and what was not checked as bullets."""
    headline, *rest = conclusion
    yield f"### {title}: {escaped(headline)}"
    if bullets := [*rest, *unchecked]:
        yield "\n".join(f"- {escaped(bullet)}" for bullet in bullets)


def cut(left_out: int, noun: str, wording: str = "{}") -> Iterator[str]:
    """The line that says how many a list left out, if it left out any."""
    if left_out > 0:
        yield f"Cut: {wording.format(plural(left_out, f'more {noun}'))}. The JSON report has them all."


def escaped(text: str) -> str:
    """The text, made safe to put in Markdown.

    Markup characters become HTML entities, which work even inside a table. A zero-width space stops GitHub from making
    an @mention or a link.
    """
    plain = re.sub(
        r"[\\`*\[\]<>|&~$#!]|(?<![^\W_])_|_(?![^\W_])", lambda char: f"&#{ord(char[0])};", shorten(printable(text), 900)
    )
    return re.sub(r"(@|:(?=//)|\bwww(?=\.))", r"\1&#8203;", plain)


def code(text: str) -> str:
    """The text as inline code that is safe inside a table."""
    # These are HCL's own escapes, so an address that is copied from the report still works.
    return "`" + shorten(printable(text), 300).replace("|", "\\u007c").replace("`", "\\u0060") + "`"


def fenced(text: str, language: str) -> str:
    """The text as a code block, with a fence that is longer than any run of backticks in the text."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _plan_progress(report: Report, limit: int) -> Iterator[str]:
    """The table of what is done, failed and never started, and the diagram of what waits for each failure."""
    if progress_rows := rows(report.plan_progress, report.findings.leftovers):
        lines = (
            f"| **{row.label}** | {_address_cell(row.addresses)} | {escaped(row.remark)} |" for row in progress_rows
        )
        yield "\n".join(("| Changes | Instances | |", "|---|---|---|", *lines))
    if report.plan_progress and (picture := report.plan_progress.picture(limit)).edges:
        yield from _picture(_failure_diagram(picture), picture.left_out)


def _address_cell(addresses: Sequence[object]) -> str:
    more = f" and {len(addresses) - MAX_NAMES:,} more" if len(addresses) > MAX_NAMES else ""
    return "<br>".join(code(str(address)) for address in addresses[:MAX_NAMES]) + more


def _table(kind: WorkKind, unfinished: Sequence[Work], limit: int) -> Iterator[str]:
    if not unfinished:
        return
    heading, column, noun = _TABLES[kind]
    shown = sorted(unfinished, key=lambda work: work.verdict is Verdict.PENDING)[:limit]
    table = "\n".join((f"| Verdict | {column} | Evidence |", "|---|---|---|", *map(_row, shown)))
    yield from filter(None, (heading, table))
    yield from cut(len(unfinished) - limit, noun)


def _row(work: Work) -> str:
    explanation = explain(work)
    names = "<br>← ".join(code(str(name)) for name in (work.address, *explanation.triggers[:3]))
    evidence = escaped(" ".join(filter(None, (explanation.reason, explanation.advice))))
    if work.kind is WorkKind.REPLACEMENT and work.location:
        evidence += f"<br>{escaped(str(work.location))}"
    return f"| **{spoken(work.verdict)}** | {names} | {evidence} |"


def _under_their_triggers(report: Report, limit: int) -> Iterator[str]:
    """The diagram of the unfinished replacements under their triggers, and the sentences that follow it."""
    if replacements := report.findings.unfinished_replacements:
        roots, left_out = trigger_trees(replacements, min(limit, 25))
        yield from _picture(_trigger_diagram(roots), left_out)
    if_harmless, pulled_in, done = after_the_trees(report)
    yield from filter(None, (if_harmless, escaped(pulled_in), done))


def _failures(report: Report, limit: int) -> Iterator[str]:
    groups = report.failure_groups()
    if groups:
        yield "#### Why the apply failed"
    for group in groups[:limit]:
        first, facts = group[0], failure_facts(group)
        subject = (f": {code(str(first.address))}" if first.address else "") + (f" ({escaped(facts)})" if facts else "")
        yield f"**{first.cause.replace('_', ' ')}**{subject}"
        yield fenced(textwrap.fill(printable(first.message), 95), "text")
        yield f"*{ADVICE[first.advice]}:* {escaped(' '.join(first.guidance))}"
        if first.snippet:
            yield fenced(first.snippet, "hcl")
    yield from cut(sum(map(len, groups[limit:])), "failure")


def _steps(report: Report, limit: int) -> Iterator[str]:
    recovery = report.recovery
    where = "" if str(recovery.place.folder) == "." else f", in {code(str(recovery.place.folder))}"
    if finishing := finishing_command(report):
        yield from filter(None, ("#### To finish", escaped(before_finishing(report)), fenced(finishing, Shell.here())))
    if recovery.by_hand:
        yield f"#### Steps{' by hand' if recovery.resume else ''}{where}"
    counts, left_out = Counter[Role](), Counter[Role]()
    for number, step in enumerate(steps_of(recovery, recovery.by_hand), 1):
        counts[role := step.operation.role] += 1
        if role in _REPEATED_STEPS and counts[role] > limit:
            left_out[role] += 1
            continue
        yield (
            f"**{number}. {escaped(step.title)}**"
            + (" (your call)" if step.needs_judgement else "")
            + (f"<br>{escaped(step.detail)}" if step.detail else "")
        )
        command = command_line(step, recovery.place)
        if len(command) > limit * 400 + 1000:  # part of a command would be worse than none
            yield "Cut: this command is too long for a comment. `tfmend commands` prints it."
        elif command:
            yield fenced(command, Shell.here())
            yield from [fenced(step.snippet, "hcl")] if step.snippet else ()
    for role, number in left_out.items():
        yield from cut(number, "step", "{} " + _REPEATED_STEPS[role])


def _picture(lines: Iterable[str], left_out: int) -> Iterator[str]:
    yield fenced("\n".join(lines), "mermaid")
    if left_out:
        yield f"Cut from the picture: {plural(left_out, 'instance')}."


def _trigger_diagram(roots: list[Branch]) -> Iterator[str]:
    """The Mermaid lines for the trees of triggers and their unfinished replacements, coloured by verdict."""
    yield "flowchart LR"
    numbers = count()
    queue: list[tuple[int | None, Branch]] = [(None, root) for root in roots]
    for parent, node in queue:
        number, verdict, label = (
            next(numbers),
            node.members[0].verdict if node.members else None,
            _mermaid_label(node.label),
        )
        shape = f'n{number}["{label}<br>{spoken(verdict)}"]:::{verdict}' if verdict else f'n{number}["{label}"]'
        yield f"  {shape}" if parent is None else f"  n{parent} --> {shape}"
        queue.extend((number, child) for child in node.children)
    yield from (_style(name, colour) for name, colour in _COLOURS.items())


def _failure_diagram(picture: Picture) -> Iterator[str]:
    """The Mermaid lines for the failed blocks and the blocks that wait for them.

    An edge that other edges imply is left out: with A to B and B to C, there is no edge from A to C.
    """
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(picture.members)
    for earlier, later in picture.edges:
        # Two blocks can wait for each other, one to be destroyed and one to be created. The reduction allows no cycle.
        if not nx.has_path(graph, later, earlier):
            graph.add_edge(earlier, later)
    numbers = {block: number for number, block in enumerate(picture.members)}
    yield "flowchart LR"
    for block, members in picture.members.items():
        label = _mermaid_label(str(members[0]) if len(members) == 1 else f"{block} ({len(members):,} instances)")
        yield f'  n{numbers[block]}["{label}<br>' + ('failed"]:::failed' if block in picture.failed else 'waits"]')
    yield from sorted(f"  n{numbers[a]} --> n{numbers[b]}" for a, b in nx.transitive_reduction(graph).edges)
    yield _style("failed", _RED)


def _style(name: str, colour: str) -> str:
    return f"  classDef {name} fill:{colour},stroke:{colour},color:#fff"


def _mermaid_label(label: str) -> str:
    """The label, with an entity for each character that Mermaid or Markdown could take for markup."""
    return re.sub(r"[^\w .,()-]|(?<!\w)_|__", _entities, shorten(printable(label), 120))


def _entities(match: re.Match[str]) -> str:
    return "".join(f"#{ord(char)};" for char in match[0])
