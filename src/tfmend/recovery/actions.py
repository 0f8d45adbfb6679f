"""The operations that invoke lost actions."""

from collections.abc import Collection, Iterator

from tfmend.address import Address
from tfmend.evidence.invocations import Callee, Event
from tfmend.recovery.choices import Choices
from tfmend.recovery.operations import Invoke
from tfmend.verdicts.findings import Findings
from tfmend.verdicts.rules import Verdict


def invoking(findings: Findings, choices: Choices, replaced: Collection[Address] = ()) -> Iterator[Invoke]:
    """An operation for each lost action. What the recovery has `replaced` runs its own create actions."""
    arguments = (*choices.variable_arguments, "-auto-approve") if choices.apply else choices.variable_arguments
    seen: set[Callee] = set()
    unknown: dict[Address | None, Callee] = {}
    for each in findings.owed_actions:
        action, trigger, event, *_ = each.invocation
        if action in choices.exclude_actions or (event is Event.AFTER_CREATE and trigger in replaced):
            continue
        if each.verdict is Verdict.UNKNOWN and action not in choices.include_actions:
            unknown.setdefault(trigger, each.callee)
        elif each.verdict is not Verdict.PENDING and each.callee not in seen:
            seen.add(each.callee)
            yield Invoke(each.callee, arguments, unknown.get(trigger))
