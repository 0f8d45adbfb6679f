"""The whole analysis: evidence in, findings out."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

from tfmend.address import Address
from tfmend.diagnosis.failures import failures_of
from tfmend.diagnosis.leftovers import leftovers_of
from tfmend.diagnosis.masking import masker_for
from tfmend.evidence.bundle import Evidence
from tfmend.evidence.plan.model import Action, Coverage
from tfmend.text import some_of
from tfmend.triggers.firing import replacement_fires
from tfmend.triggers.graph import Trigger, TriggerGraph
from tfmend.verdicts.coverage import evidence_notes, unchecked
from tfmend.verdicts.debts import debts_of, guessed_triggers
from tfmend.verdicts.findings import Findings, Replacement, Verdict
from tfmend.verdicts.history import History
from tfmend.verdicts.rules import Judge

_ORDER = {verdict: rank for rank, verdict in enumerate(Verdict)}


def analyze(evidence: Evidence) -> Findings:
    instances = dict.fromkeys(evidence.state.objects if evidence.state else ())
    for plan, _ in evidence.attempts:
        instances.update(dict.fromkeys(plan.changes))
    graph = TriggerGraph(instances, evidence.config, guessed_triggers(evidence), evidence.state)
    replacements = sorted(
        _replacements(evidence, graph), key=lambda each: (_ORDER[each.verdict], each.address.sort_key())
    )
    mask = masker_for(evidence)
    notes = (*evidence.notes, *evidence_notes(evidence), *_created_triggers(evidence, graph, replacements))
    return Findings(
        replacements=tuple(replacements),
        failures=tuple(failures_of(evidence, mask)),
        leftovers=tuple(leftovers_of(evidence, mask)),
        unchecked=tuple(dict.fromkeys(unchecked(evidence))),
        notes=tuple(dict.fromkeys(notes)),
        cascade=partial(_cascade, evidence, graph),
    )


def _replacements(evidence: Evidence, graph: TriggerGraph) -> Iterable[Replacement]:
    debts = [debt for index in range(len(evidence.attempts)) for debt in debts_of(evidence, index, graph)]
    if evidence.state and debts:
        return Judge(History(evidence, evidence.state, graph)).replacements(debts)
    reason = "It was owed a replacement, and there is no state to show whether it got one."
    newest = {debt.address: debt for debt in debts}.values()
    return [Replacement(each.address, Verdict.UNKNOWN, each.triggers, reason, None, "Pass --state.") for each in newest]


def _cascade(evidence: Evidence, graph: TriggerGraph, start: Iterable[Address], limit: int | None) -> list[Address]:
    def fires(address: Address, trigger: Trigger) -> bool:
        return not trigger.guessed and bool(replacement_fires(evidence.config, address, trigger.path))

    existing = evidence.state.objects if evidence.state else {}
    return list(islice((each for each in graph.downstream(start, fires) if each in existing), limit))


def _created_triggers(evidence: Evidence, graph: TriggerGraph, replacements: list[Replacement]) -> Iterator[str]:
    """A trigger that is only created fires nothing before OpenTofu 1.12, which surprises people."""
    if evidence.engine.fires_on_create or evidence.state is None:
        return
    created = {
        address
        for plan, _ in evidence.attempts
        for address, change in plan.changes.items()
        if change.action is Action.CREATE and plan.coverage is not Coverage.FRAGMENT
    }
    if not created:
        return
    owed = {each.address for each in replacements}
    named = {
        trigger: next((each for each in members if each in created), None)
        for trigger, members in graph.members.items()
        if not trigger.guessed
    }
    untouched: dict[Address, list[Address]] = {}
    for address, triggers in graph.listed.items():
        is_left = address in evidence.state.objects and address not in owed and address not in created
        if is_left and (trigger := next(filter(None, map(named.get, triggers)), None)):
            untouched.setdefault(trigger, []).append(address)
    for trigger, dependents in islice(untouched.items(), 10):
        yield (
            f"{trigger} was planned as a create, and this engine does not fire replace_triggered_by on a create. "
            f"If it was created again after being lost, decide whether {some_of(dependents)} should be replaced too."
        )
