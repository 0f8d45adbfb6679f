"""The pictures in the Markdown report."""

import re
from collections.abc import Iterator
from itertools import count

from tfmend.lazy import nx
from tfmend.recovery.account import Picture
from tfmend.report.chains import Branch
from tfmend.report.reasons import spoken
from tfmend.text import printable, shorten
from tfmend.verdicts.rules import Verdict

_RED = "#cf222e"
_COLOURS = {Verdict.LOST: _RED, Verdict.AT_RISK: "#9a6700", Verdict.UNKNOWN: "#8250df", Verdict.PENDING: "#0969da"}


def of_chains(roots: list[Branch]) -> Iterator[str]:
    yield "flowchart LR"
    numbers = count()
    queue: list[tuple[int | None, Branch]] = [(None, root) for root in roots]
    for parent, node in queue:
        number, verdict, label = next(numbers), node.members[0].verdict if node.members else None, _text(node.label)
        shape = f'n{number}["{label}<br>{spoken(verdict)}"]:::{verdict}' if verdict else f'n{number}["{label}"]'
        yield f"  {shape}" if parent is None else f"  n{parent} --> {shape}"
        queue.extend((number, child) for child in node.children)
    yield from (_style(*each) for each in _COLOURS.items())


def of_failures(picture: Picture) -> Iterator[str]:
    """Without the edges that others imply."""
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(picture.members)
    for earlier, later in picture.edges:
        if not nx.has_path(graph, later, earlier):  # a destroy and a create can wait in opposite directions
            graph.add_edge(earlier, later)
    numbers = {block: number for number, block in enumerate(picture.members)}
    yield "flowchart LR"
    for block, members in picture.members.items():
        label = _text(str(members[0]) if len(members) == 1 else f"{block} ({len(members):,} instances)")
        yield f'  n{numbers[block]}["{label}<br>' + ('failed"]:::failed' if block in picture.failed else 'waits"]')
    yield from sorted(f"  n{numbers[a]} --> n{numbers[b]}" for a, b in nx.transitive_reduction(graph).edges)
    yield _style("failed", _RED)


def _style(name: str, colour: str) -> str:
    return f"  classDef {name} fill:{colour},stroke:{colour},color:#fff"


def _text(label: str) -> str:
    """With entities for all that Mermaid or Markdown could take for markup."""
    return re.sub(r"[^\w .,()-]|(?<!\w)_|__", _entities, shorten(printable(label), 120))


def _entities(found: re.Match[str]) -> str:
    return "".join(f"#{ord(char)};" for char in found[0])
