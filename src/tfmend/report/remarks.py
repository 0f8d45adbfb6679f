"""What a report says about the limits of its evidence.

`sentences` has the words for each remark of read/remarks.py, such as "There is no state". `CheckedHistory` says which
of the state's serials were checked, and so how far "No replacement is lost" holds.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tfmend.core.findings import Findings
from tfmend.read.address import Address
from tfmend.read.remarks import Remark, RemarkKind
from tfmend.report import typed
from tfmend.runs.checkpoint import GapKind
from tfmend.text import some_of

_NO_PLAN = "There is no plan, and {source} does not print one, so a lost -replace cannot be seen"
_PASS_A_PLAN = "Pass --plan, or the output of plan with --log."
_FOUND_DAMAGE = "{source} found a tainted or deposed object, so an earlier run failed."
_OR_ACCEPT = "If you know that nothing was lost, run `{accept}`."
_TO_DECIDE_A_GAP = f"Give `tfmend analyze` that log with --log, or run `tfmend audit`. {_OR_ACCEPT}"
_WORDS = {
    RemarkKind.NO_STATE: "There is no state. Pass --state, or run this in the initialised folder.",
    RemarkKind.NO_RUN: "There is neither a plan nor a log. Pass --plan, --log or both, or run `tfmend audit`.",
    RemarkKind.NO_PLAN: f"{_NO_PLAN}. {_PASS_A_PLAN}",
    RemarkKind.NO_PLAN_OR_CONFIG: f"{_NO_PLAN}, nor any trigger without the configuration. {_PASS_A_PLAN}",
    RemarkKind.PLAN_NOT_WHOLE: "The plan printed in {source} is not whole. Pass the saved plan with --plan.",
    RemarkKind.PARTIAL_PLAN_WITHOUT_CONFIG: (
        "{source} leaves instances out, and only the configuration shows which to replace. Pass --config."
    ),
    RemarkKind.TRIGGERS_UNREAD: "The triggers of {subjects} could not be read, and {source} leaves them out.",
    RemarkKind.TRIGGER_NOT_UNDERSTOOD: (
        "{source} mentions replace_triggered_by where no address could be read. Pass the saved plan with --plan, "
        "or the log as the engine wrote it."
    ),
    RemarkKind.ACTIONS_NOT_SHOWN: (
        "{source} does not show which actions were planned for {subjects}, so one that never began cannot be seen. "
        f"{_PASS_A_PLAN}"
    ),
    RemarkKind.GAP_WITHOUT_START: (
        "Nothing ties {source} to the present state, and a log does not hold the state that it left, so the triggers "
        f"of {{subjects}} may have fired since. `tfmend audit` can tell from the state's past versions. {_OR_ACCEPT}"
    ),
    RemarkKind.GAP_WITHOUT_RULES: (
        "The state has changed since {source}, and the configuration that says what is triggered could not be read. "
        "Pass --config."
    ),
    RemarkKind.BEGINS_LATE_WITHOUT_RULES: (
        f"{_FOUND_DAMAGE} Pass its log with --log, and the root module with --config."
    ),
    RemarkKind.BEGINS_LATE: (
        "A tainted or deposed object shows that an earlier run failed. It may have lost the replacement of {subjects}. "
        f"{_TO_DECIDE_A_GAP}"
    ),
    RemarkKind.NO_OLDER_VERSION: (
        "{source} has no older version of this state. Turn on versioning, or pass a folder of saved versions with "
        "--history."
    ),
    RemarkKind.VERSION_UNREADABLE: "A version could not be read. {source}",
    RemarkKind.RULES_UNREAD: (
        "The triggers of {subjects} could not be read. Run init, or fix the block that a note names."
    ),
    RemarkKind.NOTE_DAMAGED: (
        "The output tfmend_unfinished in {source} is damaged. It is the note of an apply that stopped halfway, so "
        "something may be lost. Read it with `terraform output`. Once that is dealt with, `{accept}` removes it."
    ),
    RemarkKind.NOTE_OF_LATER_FORMAT: (
        "The output tfmend_unfinished in {source} is the note of an apply that stopped halfway, and a later tfmend "
        "wrote it. Upgrade tfmend to read it."
    ),
    RemarkKind.ONLY_THE_NOTE: (
        "The note in the state tells what the failed apply did, but not why it failed. For that, pass its --log."
    ),
    RemarkKind.NEW_LINEAGE: "{source} is of another lineage, so the history of this state begins after it.",
    RemarkKind.ROLLED_BACK: (
        "tfmend left out the versions that {source} does not descend from. The state was rolled back by a push, or "
        "that copy is old."
    ),
    RemarkKind.MAYBE_ROLLED_BACK: "The state came back to exactly what {source} holds, perhaps by a push.",
    RemarkKind.STATE_NOT_PULLED: "The state could not be pulled. {source}",
    RemarkKind.LEFT_OUT_FILE: "{source}. tfmend left that file out.",
    RemarkKind.NEVER_APPLIED: "tfmend left out {source}, since later evidence shows that it was never applied.",
    RemarkKind.EARLIER_FAILURE: f"{_FOUND_DAMAGE} That run left no replacement unknown.",
    RemarkKind.UNDONE: "The state was restored from before a saved run, so it lacks what that run really did.",
    RemarkKind.OTHER_STATE: "Still open in {source}: {subjects}. If that state is gone, delete that folder.",
    RemarkKind.CLEARED: "The last run through tfmend left nothing unfinished, and the state has not changed since.",
    RemarkKind.NO_LOG: "There is no log of applying {source}, so the cause is unknown and verdicts are less sure.",
    RemarkKind.MAYBE_NEVER_APPLIED: (
        "The state has not changed since {source} was made. If it was never applied, it lost nothing: delete it."
    ),
    RemarkKind.LOG_HAS_NO_ENDING: (
        "{source} has no ending: the run was killed, the log was cut short, or it lacks stderr. "
        "It may not show all that ran."
    ),
    RemarkKind.LOG_HAS_HOLES: "Lines are missing or masked in {source}. It may not show all that ran.",
    RemarkKind.LOG_HAS_NO_PROGRESS: (
        "{source} has no progress lines (-concise, or only stderr). It may not show all that ran."
    ),
    RemarkKind.UNKNOWN_ACTION: "{source} has an action that this tfmend does not know, on {subjects}.",
    RemarkKind.TRIGGERS_GUESSED: (
        "There is no configuration, so triggers are guessed from state's dependencies. Pass --config."
    ),
    RemarkKind.MODULE_UNREAD: "In the configuration, {source}.",
    RemarkKind.BLOCK_UNREAD: "In the configuration, the block at {source} could not be parsed.",
    RemarkKind.RULE_MISSING: (
        "The configuration has no replace_triggered_by for {subjects}, which the plan triggers. Has it changed since?"
    ),
    RemarkKind.TRIGGER_ONLY_CREATED: (
        "{source} was planned as a create, and this engine does not fire replace_triggered_by on a create. "
        "If it was created again after being lost, decide whether {subjects} should be replaced too."
    ),
}

# These remarks only say that evidence is missing. The user may never get it, so the report also offers `tfmend accept`.
_ENDED_BY_ACCEPT = (
    RemarkKind.NO_PLAN,
    RemarkKind.NO_PLAN_OR_CONFIG,
    RemarkKind.PLAN_NOT_WHOLE,
    RemarkKind.PARTIAL_PLAN_WITHOUT_CONFIG,
    RemarkKind.TRIGGERS_UNREAD,
    RemarkKind.TRIGGER_NOT_UNDERSTOOD,
    RemarkKind.ACTIONS_NOT_SHOWN,
    RemarkKind.GAP_WITHOUT_RULES,
    RemarkKind.BEGINS_LATE_WITHOUT_RULES,
)


def sentences(remarks: Iterable[Remark], evidence_flags: Sequence[str] = ()) -> list[str]:
    """The text of each remark, without repeats. `evidence_flags` go into any `tfmend accept` command in that text."""
    accept, texts = typed.command(("tfmend", "accept", *evidence_flags)), []
    for remark in remarks:
        template = f"{_WORDS[remark.kind]} {_OR_ACCEPT}" if remark.kind in _ENDED_BY_ACCEPT else _WORDS[remark.kind]
        texts.append(template.format(source=remark.source, subjects=some_of(remark.subjects), accept=accept))
    return list(dict.fromkeys(texts))


class Span(NamedTuple):
    """A range of the state's serials in which other applies may have run, and the instances not checked for it."""

    after: int | None
    """None if the range starts before all the evidence."""
    until: int | None
    """None if the serial at its end is not known."""
    addresses: list[Address]


class CheckedHistory(NamedTuple):
    """How much of the state's history the check for lost replacements covered."""

    since: int | None
    """The serial from which the state's changes were checked."""
    unseen: list[Span]
    """The ranges that were not checked. The field is named after its JSON key."""
    unverifiable: list[Address]
    """The instances whose trigger changed, and whose own replacement would leave no trace in the state."""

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
        """The note for a report. It is empty if everything was checked."""
        return " ".join(self._sentences())

    def _sentences(self) -> Iterator[str]:
        if self.unseen:
            addresses = list(dict.fromkeys(address for span in self.unseen for address in span.addresses))
            spans = some_of(list(map(_serials, self.unseen)))
            yield f"Other applies may have run {spans}. {some_of(addresses)} could not be checked for those."
        if self.unverifiable:
            yield f"Replacing {some_of(self.unverifiable)} leaves no trace in the state, so it was not checked."


def checked_history_of(findings: Findings) -> CheckedHistory:
    gaps, audit = findings.gaps, findings.audit
    spans: dict[tuple[int | None, int | None], list[Address]] = {}
    if audit and audit.older and audit.oldest and audit.is_asked_for and not audit.is_bounded:
        spans[None, audit.oldest.serial] = list(audit.older)
    for finding in gaps.having(GapKind.NOT_CHECKED):
        spans.setdefault((finding.after.serial, finding.until.serial), []).append(finding.dependent)
    not_checked = [Span(*ends, sorted(set(addresses), key=Address.sort_key)) for ends, addresses in spans.items()]
    unverifiable = {finding.dependent for finding in gaps.having(GapKind.UNVERIFIABLE)}
    return CheckedHistory(
        gaps.since, sorted(not_checked, key=lambda span: span.until or 0), sorted(unverifiable, key=Address.sort_key)
    )


def _serials(span: Span) -> str:
    if span.until is None:
        return "since the last log"
    if span.after is None:
        return f"before state version {span.until}"
    return f"between state versions {span.after} and {span.until}"
