"""Outputs that hold the value of an update that was never made. The engine writes them from the plan."""

from collections.abc import Iterator

from tfmend.address import Address
from tfmend.diagnosis.model import Leftover, Situation
from tfmend.evidence.config.dependencies import Dependencies, Node, NodeKind, node_of
from tfmend.evidence.plan.model import Action, Change
from tfmend.evidence.state import State
from tfmend.evidence.values import leaves
from tfmend.timeline.progress import ChangeStatus, delta_in, progress_of
from tfmend.timeline.records import Evidence


def outputs_ahead(evidence: Evidence, state: State) -> Iterator[Leftover]:
    attempt = evidence.attempts[-1] if evidence.attempts and not evidence.is_settled else None
    if not (attempt and state.outputs and evidence.config) or attempt.applied_all:
        return
    undone: dict[Node, list[tuple[Address, Change]]] = {}
    for address, change in attempt.plan.acting.items():
        if change.action is Action.UPDATE and progress_of(attempt, address).status is not ChangeStatus.DONE:
            undone.setdefault(node_of(address), []).append((address, change))
    config = Dependencies(evidence.config.modules)
    for name, value in state.outputs.items() if undone else ():
        used = config.used_by(Node((), NodeKind.OUTPUT, ("output", name)), ("value",))
        text = "\0".join(str(leaf) for _, leaf in leaves(value))
        behind = (each for node in used for each in undone.get(node, ()))
        if found := next((each for each, change in behind if _is_ahead(text, each, change, state)), None):
            yield Leftover(Situation.OUTPUT_AHEAD, found, facts=(name,))


def _is_ahead(output: str, address: Address, change: Change, state: State) -> bool:
    """Whether it holds a new value that the object lacks, and not just as a part of another value such as its id."""
    item, details = state.objects.get(address), change.details()
    values = state.attributes(item) if item else {}
    others = [str(leaf) for _, leaf in leaves(values)]
    return any(
        str(each.after) in output and not any(str(each.after) in other and other in output for other in others)
        for each in (details.deltas if details and item else ())
        if isinstance(each.after, str | int | float) and delta_in(values, each) is False
    )
