"""The rule `dropped`: a plan gives a trigger as its reason for a change, and yet does not replace the dependent.

That comes from a race in both engines when they are given -replace.
"""

from collections.abc import Iterable, Iterator

from tfmend.check.finding import Finding, Fix, Rule
from tfmend.check.in_a_plan import MissingReplacements
from tfmend.core.expected import Origin
from tfmend.text import some_of

SUMMARY = "The engine saw the trigger fire and still planned no replacement."


def find(all_missing: Iterable[MissingReplacements]) -> Iterator[Finding]:
    for missing in all_missing:
        if missing.origin is Origin.DROPPED:
            message = (
                f"The engine saw the trigger of {some_of(missing.instances)} fire and planned no replacement, "
                "so applying this plan loses it."
            )
            yield missing.finding(Rule.DROPPED, message, Fix("Plan again with -parallelism=1."))
