"""A plan that gives the trigger as its reason, and does not replace. The engines race when given -replace."""

from collections.abc import Iterable, Iterator

from tfmend.check.finding import Finding, Fix, Rule
from tfmend.check.in_a_plan import Shortfall
from tfmend.core.expected import Origin
from tfmend.text import some_of

SUMMARY = "The engine saw the trigger fire and still planned no replacement."


def find(shortfalls: Iterable[Shortfall]) -> Iterator[Finding]:
    for each in shortfalls:
        if each.origin is Origin.DROPPED:
            message = (
                f"The engine saw the trigger of {some_of(each.instances)} fire and planned no replacement, "
                "so applying this plan loses it."
            )
            yield each.finding(Rule.DROPPED, message, Fix("Plan again with -parallelism=1."))
