"""Putting attempts from several sources into one order, with each run once."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from tfmend.evidence.log.model import Ending, Run, Verb
from tfmend.evidence.plan.model import Plan
from tfmend.lazy import nx
from tfmend.timeline.identity import looks_generated
from tfmend.timeline.matching import fits
from tfmend.timeline.records import Attempt, is_unmistakable

SAME_MOMENT = 5.0
"""Seconds between the end of a kept log and the end of its copy through `tee`."""


def in_order(sequences: Sequence[Sequence[Attempt]]) -> list[Attempt]:
    """The attempts by serials and ids, and then by file times. Of two copies, the fuller or else the first is kept."""
    sequences = _without_copies(sequences)
    attempts = [attempt for sequence in sequences for attempt in sequence]
    if sum(map(bool, sequences)) < 2:
        return attempts
    graph: nx.DiGraph[Attempt] = nx.DiGraph()
    graph.add_nodes_from(attempts)
    graph.add_edges_from(pair for sequence in sequences for pair in pairwise(sequence))
    for earlier, later in (*_by_serial(attempts), *_by_ids(attempts)):
        if not graph.has_edge(earlier, later) and not nx.has_path(graph, later, earlier):
            graph.add_edge(earlier, later)
    return list(nx.lexicographical_topological_sort(graph, lambda each: each.time))


def _by_serial(attempts: Sequence[Attempt]) -> Iterator[tuple[Attempt, Attempt]]:
    """Pairs in the order of their serials. Of two plans from one state, the one that did real work came last."""

    def key(each: Attempt) -> tuple[int, bool, float]:
        return each.plan.serial or 0, bool(each.run and each.run.operations) and each.is_saved, each.time

    return pairwise(sorted((each for each in attempts if each.plan.serial is not None), key=key))


def _by_ids(attempts: Sequence[Attempt]) -> Iterator[tuple[Attempt, Attempt]]:
    """Pairs in the order of their ids: an object is seen only after it is created, and before it is destroyed."""
    done: dict[tuple[Verb, str | None], Attempt] = {
        (each.verb, each.id): attempt
        for attempt in attempts
        for _, each in (attempt.run.steps() if attempt.run else ())
        if each.finished and looks_generated(each.id)
    }
    for attempt in attempts:
        plan, run = attempt
        for id_ in {*(each.before_id for each in plan.changes.values()), *(run.refreshed.values() if run else ())}:
            if (creator := done.get((Verb.CREATE, id_), attempt)) != attempt:
                yield creator, attempt
            if (destroyer := done.get((Verb.DELETE, id_), attempt)) != attempt:
                yield attempt, destroyer


def _without_copies(sequences: Sequence[Sequence[Attempt]]) -> list[list[Attempt]]:
    kept: list[list[Attempt]] = []
    for sequence in sequences:
        own = []
        for attempt in sequence:
            copies = ((group, place) for group in kept for place, other in enumerate(group) if _is_copy(attempt, other))
            if found := next(copies, None):
                group, place = found
                group[place] = _fuller(group[place], attempt)
            else:
                own.append(attempt)
        kept.append(own)
    return kept


def _is_copy(one: Attempt, other: Attempt) -> bool:
    if one.plan.lists_no_ops and other.plan.lists_no_ops:
        is_one_run = not (one.run and other.run) or _is_same_run(one.run, other.run)
        return is_one_run and is_same_plan(one.plan, other.plan)
    if one.run and other.run:
        is_one_event = (
            is_unmistakable(one.run) or is_unmistakable(other.run) or abs(one.time - other.time) < SAME_MOMENT
        )
        return is_one_event and _is_same_run(one.run, other.run) and _print_alike(one, other)
    plan, run = (one.plan, other.run) if other.run else (other.plan, one.run)
    return run is not None and run.plan is not None and bool(run.operations) and fits(plan, run)


def _print_alike(one: Attempt, other: Attempt) -> bool:
    """Whether their printed plans agree. Two releases that update the same objects have the same progress lines."""
    return all(fits(a.plan, b.run) for a, b in ((one, other), (other, one)) if b.run and b.run.plan and a.plan.changes)


def _is_same_run(one: Run, other: Run) -> bool:
    if one.operations == other.operations:
        return bool(one.operations)
    cut, whole = sorted((one, other), key=lambda run: run.ending is not Ending.NONE)
    is_a_start = all(each in whole.operations.get(address, ()) for address, each in cut.steps() if each.finished)
    return cut.ending is Ending.NONE and is_unmistakable(cut) and is_a_start


def is_same_plan(one: Plan, other: Plan) -> bool:
    """Whether they are one plan, in any form."""
    if None not in (one.serial, other.serial) and (one.serial, one.variables) != (other.serial, other.variables):
        return False
    pairs = ((change, other.changes.get(address, change)) for address, change in one.changes.items())
    return one.outline() == other.outline() and all(a.before_id == b.before_id for a, b in pairs)


def _fuller(one: Attempt, other: Attempt) -> Attempt:
    plan = max(one.plan, other.plan, key=lambda each: (each.serial is not None, each.lists_no_ops))
    runs = [each for each in (one.run, other.run) if each]
    return Attempt(
        plan,
        max(runs, key=lambda each: (each.uncut or each.ending is not Ending.NONE, len(each.operations)), default=None),
    )
