"""The whole analysis: evidence in, findings out."""

from collections.abc import Iterable

from tfmend.diagnosis.failures import failures_of
from tfmend.diagnosis.leftovers import leftovers_of
from tfmend.diagnosis.masking import masker_for
from tfmend.evidence.bundle import Evidence
from tfmend.triggers.cascade import Cascade
from tfmend.triggers.graph import TriggerGraph
from tfmend.verdicts.coverage import unchecked
from tfmend.verdicts.debts import debts_of, guessed_triggers
from tfmend.verdicts.findings import Findings, Replacement
from tfmend.verdicts.history import History
from tfmend.verdicts.notes import notes_on
from tfmend.verdicts.old_or_new import Status
from tfmend.verdicts.replacements import Replacements
from tfmend.verdicts.rules import Ground, Ruling, Verdict

_ORDER = {verdict: rank for rank, verdict in enumerate(Verdict)}


def analyze(evidence: Evidence) -> Findings:
    graph = trigger_graph(evidence)
    history = History(evidence, evidence.state, graph) if evidence.state else None
    replacements = sorted(
        _replacements(evidence, graph, history), key=lambda each: (_ORDER[each.verdict], each.address.sort_key())
    )
    mask = masker_for(evidence)
    return Findings(
        replacements=tuple(replacements),
        failures=tuple(failures_of(evidence, mask)),
        leftovers=tuple(leftovers_of(evidence, mask)),
        unchecked=tuple(dict.fromkeys(unchecked(evidence))),
        notes=tuple(dict.fromkeys(notes_on(evidence, graph, {each.address for each in replacements}))),
        cascade=Cascade(graph, evidence.config, evidence.state.objects if evidence.state else ()),
        history=history,
    )


def trigger_graph(evidence: Evidence) -> TriggerGraph:
    instances = dict.fromkeys(evidence.state.objects if evidence.state else ())
    for plan, _ in evidence.attempts:
        instances.update(dict.fromkeys(plan.changes))
    return TriggerGraph(instances, evidence.config, guessed_triggers(evidence), evidence.state)


def _replacements(evidence: Evidence, graph: TriggerGraph, history: History | None) -> Iterable[Replacement]:
    debts = [debt for index in range(len(evidence.attempts)) for debt in debts_of(evidence, index, graph)]
    if history and debts:
        return Replacements(history).of(debts)
    newest = {debt.address: debt for debt in debts}.values()
    ruling = Ruling(Verdict.UNKNOWN, Ground.NO_STATE)
    return [Replacement(each.address, ruling, each, Status.UNSURE, each.triggers) for each in newest]
