"""The rule `stranded`: a targeted plan changes a trigger and leaves its dependent out.

Later plans see no change in the trigger, so the dependent is never replaced.
"""

from collections.abc import Iterable, Iterator

from tfmend.check.finding import Finding, Fix, Rule
from tfmend.check.in_a_plan import MissingReplacements
from tfmend.core.expected import Origin
from tfmend.report import typed
from tfmend.text import some_of

SUMMARY = "Targeting fires a trigger and leaves its dependent out, so the replacement is lost."


def find(all_missing: Iterable[MissingReplacements]) -> Iterator[Finding]:
    for missing in all_missing:
        if missing.origin is Origin.UNTARGETED:
            message = (
                f"Applying this plan {'fires' if missing.is_certain else 'may fire'} {some_of(missing.triggers)} "
                f"without replacing {some_of(missing.instances)}, and no later plan will."
            )
            flags = [
                typed.word(f"-target={name}")
                for name in dict.fromkeys(address.resource for address in missing.instances)
            ]
            fix = Fix(f"Plan again without -target and -exclude, or take it in with {some_of(flags)}.")
            yield missing.finding(Rule.STRANDED, message, fix)
