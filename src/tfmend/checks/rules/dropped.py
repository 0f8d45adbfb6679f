"""A plan that gives the trigger as its reason, and does not replace. The engines race when given -replace."""

from collections.abc import Iterable, Iterator

from tfmend.checks.model import Finding, Fix, Rule
from tfmend.checks.planned import Shortfall
from tfmend.text import some_of
from tfmend.verdicts.owed import Origin

SUMMARY = "The engine saw the trigger fire and still planned no replacement."


def find(shortfalls: Iterable[Shortfall]) -> Iterator[Finding]:
    for each in shortfalls:
        if each.origin is Origin.DROPPED:
            message = (
                f"The engine saw the trigger of {some_of(each.instances)} fire and planned no replacement, "
                "so applying this plan loses it."
            )
            yield each.finding(Rule.DROPPED, message, Fix("Plan again with -parallelism=1."))
