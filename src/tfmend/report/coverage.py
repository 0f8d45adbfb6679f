"""What an all-clear is a claim about."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from tfmend.address import Address
from tfmend.text import some_of
from tfmend.timeline.gaps import GapKind
from tfmend.verdicts.findings import Findings


class Span(NamedTuple):
    after: int | None
    """None if it reaches back before all evidence."""
    until: int | None
    addresses: list[Address]


class Covered(NamedTuple):
    since: int | None
    unseen: list[Span]
    unverifiable: list[Address]

    def as_json(self) -> dict[str, Any]:
        spans = [
            {"from_serial": after, "to_serial": until, "addresses": list(map(str, addresses))}
            for after, until, addresses in self.unseen
        ]
        return {
            "coverage": {"from_serial": self.since, "unseen": spans},
            "unverifiable": list(map(str, self.unverifiable)),
        }

    def line(self) -> str:
        """Empty when there is nothing that it could not see."""
        return " ".join(self._sentences())

    def _sentences(self) -> Iterator[str]:
        if self.unseen:
            addresses = list(dict.fromkeys(address for each in self.unseen for address in each.addresses))
            yield f"Not seen, for {some_of(addresses)}: {some_of(list(map(_serials, self.unseen)))}."
        if self.unverifiable:
            yield f"Unverifiable, since a replacement leaves no trace in state: {some_of(self.unverifiable)}."


def covered_by(findings: Findings) -> Covered:
    gaps, audit = findings.gaps, findings.audit
    spans: dict[tuple[int | None, int | None], list[Address]] = {}
    if audit and audit.older and audit.oldest and audit.is_asked_for and not audit.is_bounded:
        spans[None, audit.oldest.serial] = list(audit.older)
    for each in gaps.having(GapKind.UNSEEN):
        spans.setdefault((each.after.serial, each.until.serial), []).append(each.dependent)
    unseen = [Span(*ends, sorted(set(found), key=Address.sort_key)) for ends, found in spans.items()]
    unverifiable = {each.dependent for each in gaps.having(GapKind.UNVERIFIABLE)}
    return Covered(
        gaps.since, sorted(unseen, key=lambda each: each.until or 0), sorted(unverifiable, key=Address.sort_key)
    )


def _serials(span: Span) -> str:
    if span.until is None:
        return "what no run accounts for"
    return f"before serial {span.until}" if span.after is None else f"serials {span.after} to {span.until}"
