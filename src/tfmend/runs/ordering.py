"""Putting attempts from several sources into one order, with each run once."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from tfmend.lazy import nx
from tfmend.read.log.run import Ending, Run, Verb
from tfmend.read.plan.plan import Plan
from tfmend.runs.evidence import Apply, is_unmistakable
from tfmend.runs.identity import looks_generated
from tfmend.runs.matching import fits

SAME_MOMENT = 5.0
"""Seconds between the end of a kept log and the end of its copy through `tee`."""


def in_order(sequences: Sequence[Sequence[Apply]]) -> list[Apply]:
    """The attempts by serials and ids, and then by file times. Of two copies, the fuller or else the first is kept."""
    sequences = _without_copies(sequences)
    applies = [apply for sequence in sequences for apply in sequence]
    if sum(map(bool, sequences)) < 2:
        return applies
    graph: nx.DiGraph[Apply] = nx.DiGraph()
    graph.add_nodes_from(applies)
    graph.add_edges_from(pair for sequence in sequences for pair in pairwise(sequence))
    for earlier, later in (*_by_serial(applies), *_by_ids(applies)):
        if not graph.has_edge(earlier, later) and not nx.has_path(graph, later, earlier):
            graph.add_edge(earlier, later)
    return list(nx.lexicographical_topological_sort(graph, lambda each: each.time))


def _by_serial(applies: Sequence[Apply]) -> Iterator[tuple[Apply, Apply]]:
    """Pairs in the order of their serials. Of two plans from one state, the one that did real work came last."""

    def key(each: Apply) -> tuple[int, bool, float]:
        return each.plan.serial or 0, bool(each.run and each.run.operations) and each.is_saved, each.time

    return pairwise(sorted((each for each in applies if each.plan.serial is not None), key=key))


def _by_ids(applies: Sequence[Apply]) -> Iterator[tuple[Apply, Apply]]:
    """Pairs in the order of their ids: an object is seen only after it is created, and before it is destroyed."""
    done: dict[tuple[Verb, str | None], Apply] = {
        (each.verb, each.id): apply
        for apply in applies
        for _, each in (apply.run.steps() if apply.run else ())
        if each.finished and looks_generated(each.id)
    }
    for apply in applies:
        plan, run = apply
        for id_ in {*(each.before_id for each in plan.changes.values()), *(run.refreshed.values() if run else ())}:
            if (creator := done.get((Verb.CREATE, id_), apply)) != apply:
                yield creator, apply
            if (destroyer := done.get((Verb.DELETE, id_), apply)) != apply:
                yield apply, destroyer


def _without_copies(sequences: Sequence[Sequence[Apply]]) -> list[list[Apply]]:
    kept: list[list[Apply]] = []
    for sequence in sequences:
        own = []
        for apply in sequence:
            copies = ((group, place) for group in kept for place, other in enumerate(group) if _is_copy(apply, other))
            if found := next(copies, None):
                group, place = found
                group[place] = _fuller(group[place], apply)
            else:
                own.append(apply)
        kept.append(own)
    return kept


def _is_copy(one: Apply, other: Apply) -> bool:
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


def _print_alike(one: Apply, other: Apply) -> bool:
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


def _fuller(one: Apply, other: Apply) -> Apply:
    plan = max(one.plan, other.plan, key=lambda each: (each.serial is not None, each.lists_no_ops))
    runs = [each for each in (one.run, other.run) if each]
    return Apply(
        plan,
        max(runs, key=lambda each: (each.uncut or each.ending is not Ending.NONE, len(each.operations)), default=None),
    )
