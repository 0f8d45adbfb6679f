"""Putting the applies from several sources into one order, with each apply only once.

The store may hold an apply that tfmend ran, while the folder holds a `tee` copy of its log and the log of a retry. File
times change when files are copied, so serials and ids decide the order where they can.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from tfmend.lazy import nx
from tfmend.read.log.run import Ending, Run, Verb
from tfmend.read.plan.plan import Plan
from tfmend.runs.evidence import Apply, is_unmistakable
from tfmend.runs.identity import looks_generated
from tfmend.runs.matching import fits

SAME_MOMENT = 5.0
"""The most seconds between the end of a log that tfmend saved and the end of its copy through `tee`."""


def in_order(sequences: Sequence[Sequence[Apply]]) -> list[Apply]:
    """Merge sequences of applies, each oldest first, by serials and ids, and then by file times.

    Of two copies of one apply, the fuller is kept, or else the first.
    """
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
    return list(nx.lexicographical_topological_sort(graph, lambda apply: apply.time))


def _by_serial(applies: Sequence[Apply]) -> Iterator[tuple[Apply, Apply]]:
    """Pairs of an earlier and a later apply, by the serials of their plans.

    Of two plans from one serial, the one whose apply saved real work came last, since that made the other stale.
    """

    def key(apply: Apply) -> tuple[int, bool, float]:
        return apply.plan.serial or 0, bool(apply.run and apply.run.operations) and apply.is_saved, apply.time

    return pairwise(sorted((apply for apply in applies if apply.plan.serial is not None), key=key))


def _by_ids(applies: Sequence[Apply]) -> Iterator[tuple[Apply, Apply]]:
    """Pairs of an earlier and a later apply, by ids: an object is seen only after its create and before its destroy."""
    done: dict[tuple[Verb, str | None], Apply] = {
        (step.verb, step.id): apply
        for apply in applies
        for _, step in (apply.run.steps() if apply.run else ())
        if step.finished and looks_generated(step.id)
    }
    for apply in applies:
        plan, run = apply
        for id_ in {*(change.before_id for change in plan.changes.values()), *(run.refreshed.values() if run else ())}:
            if (creator := done.get((Verb.CREATE, id_), apply)) != apply:
                yield creator, apply
            if (destroyer := done.get((Verb.DELETE, id_), apply)) != apply:
                yield apply, destroyer


def _without_copies(sequences: Sequence[Sequence[Apply]]) -> list[list[Apply]]:
    kept: list[list[Apply]] = []
    for sequence in sequences:
        new_ones = []
        for apply in sequence:
            copies = ((group, place) for group in kept for place, other in enumerate(group) if _is_copy(apply, other))
            if copy := next(copies, None):
                group, place = copy
                group[place] = _fuller(group[place], apply)
            else:
                new_ones.append(apply)
        kept.append(new_ones)
    return kept


def _is_copy(one: Apply, other: Apply) -> bool:
    """Whether two applies from different sources are the same one."""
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
    """Whether the printed plans agree.

    Progress lines alone are the same for two releases that update the same objects.
    """
    return all(fits(a.plan, b.run) for a, b in ((one, other), (other, one)) if b.run and b.run.plan and a.plan.changes)


def _is_same_run(one: Run, other: Run) -> bool:
    """Whether two logs show the same steps, or one is the cut-off start of the other."""
    if one.operations == other.operations:
        return bool(one.operations)
    cut, whole = sorted((one, other), key=lambda run: run.ending is not Ending.NONE)
    is_a_start = all(step in whole.operations.get(address, ()) for address, step in cut.steps() if step.finished)
    return cut.ending is Ending.NONE and is_unmistakable(cut) and is_a_start


def is_same_plan(one: Plan, other: Plan) -> bool:
    """Whether these are the same plan, though perhaps in different forms, such as a plan file and its `show -json`."""
    if None not in (one.serial, other.serial) and (one.serial, one.variables) != (other.serial, other.variables):
        return False
    pairs = ((change, other.changes.get(address, change)) for address, change in one.changes.items())
    return one.outline() == other.outline() and all(a.before_id == b.before_id for a, b in pairs)


def _fuller(one: Apply, other: Apply) -> Apply:
    """The best plan and the best log out of two copies of one apply."""
    plan = max(one.plan, other.plan, key=lambda plan: (plan.serial is not None, plan.lists_no_ops))
    runs = [run for run in (one.run, other.run) if run]
    return Apply(
        plan,
        max(
            runs,
            key=lambda run: (run.ends_at_a_kill or run.ending is not Ending.NONE, len(run.operations)),
            default=None,
        ),
    )
