"""Which lost replacements tfmend may make when there is nobody to ask."""

from collections.abc import Collection

from tfmend.address import Address
from tfmend.timeline.approved import Approved, Record
from tfmend.timeline.build import Timeline
from tfmend.timeline.identity import generated_at
from tfmend.verdicts.findings import Findings, Replacement
from tfmend.verdicts.owed import Origin


def may_replace_unasked(findings: Findings, timeline: Timeline, included: Collection[Address] = ()) -> set[Address]:
    """Those that a record proves, and those that the user's flags approve."""
    record, left_alone, note = Approved(timeline).record, findings.left_alone, timeline.evidence.note
    is_asked_for = findings.audit is not None and findings.audit.is_asked_for
    noted = {item.address for item in note.replacements} if note else set()
    tainted_by_tfmend = set(findings.tainted)

    def is_proven(lost: Replacement) -> bool:
        is_noted = lost.debt.attempt is None or lost.address in noted
        if record is Record.CURRENT or (is_noted and timeline.note_is_current) or lost.address in tainted_by_tfmend:
            return True
        # Once the record has expired, somebody may have replaced it. Only a generated id would show that.
        has_a_trace = generated_at(timeline.state, lost.address, timeline.evidence.newest_config)
        return lost.debt.origin is Origin.TRIPWIRE or ((is_noted or record is Record.EXPIRED) and bool(has_a_trace))

    found = (lost for lost in findings.to_hold if lost.address not in left_alone)
    return {*included, *(lost.address for lost in found if is_asked_for or is_proven(lost))}
