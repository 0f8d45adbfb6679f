"""A targeted plan that fires a trigger and leaves its dependent out."""

import shlex
from collections.abc import Iterable, Iterator

from tfmend.check.finding import Finding, Fix, Rule
from tfmend.check.in_a_plan import Shortfall
from tfmend.core.expected import Origin
from tfmend.text import some_of

SUMMARY = "Targeting fires a trigger and leaves its dependent out, so the replacement is lost."


def find(shortfalls: Iterable[Shortfall]) -> Iterator[Finding]:
    for each in shortfalls:
        if each.origin is Origin.UNTARGETED:
            message = (
                f"Applying this plan {'fires' if each.is_certain else 'may fire'} {some_of(each.triggers)} "
                f"without replacing {some_of(each.instances)}, and no later plan will."
            )
            flags = [shlex.quote(f"-target={name}") for name in dict.fromkeys(one.resource for one in each.instances)]
            fix = Fix(f"Plan again without -target and -exclude, or take it in with {some_of(flags)}.")
            yield each.finding(Rule.STRANDED, message, fix)
