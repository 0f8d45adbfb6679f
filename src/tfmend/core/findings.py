"""What the analysis concludes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import Struct

from tfmend.core.actions.verdicts import JudgedAction
from tfmend.core.expected import ExpectedReplacement, Origin
from tfmend.core.graph import Cascade
from tfmend.core.old_or_new import Status
from tfmend.core.updates import Update
from tfmend.core.verdicts import ExplainedVerdict, Verdict, WorkKind
from tfmend.failures.kinds import Failure, Leftover, Situation
from tfmend.history.walk.audit import Audit
from tfmend.history.walk.between_runs import Gaps
from tfmend.read.actions import ActionCall
from tfmend.read.address import Address
from tfmend.read.config.resource_block import Location
from tfmend.read.remarks import Remark
from tfmend.read.state_versions import Stamp

ToReplace = Mapping[Address, Verdict | None]
"""An instance with no verdict is there on the user's word."""


class Dates(NamedTuple):
    """The dates of a loss that an audit found."""

    changed: Stamp
    dependent: Stamp
    is_creation: bool
    """If not, the dependent is at least that old."""


class Replacement(Struct, frozen=True):
    address: Address
    """As it is now. The debt has the one that it had then."""
    explained: ExplainedVerdict
    expected: ExpectedReplacement
    status: Status
    triggers: tuple[Address, ...]
    location: Location | None = None
    dates: Dates | None = None
    trigger_may_be_unchanged: bool = False
    """Nothing shows that its trigger has changed yet, and if that is taken back it needs no replacement."""

    @property
    def kind(self) -> WorkKind:
        return WorkKind.REPLACEMENT

    @property
    def verdict(self) -> Verdict:
        return self.explained.verdict

    @property
    def is_inferred(self) -> bool:
        """Whether it comes from a comparison of states or a copy of the note, and so waits for the user's word."""
        return self.expected.origin is Origin.GAP or self.expected.is_from_a_copy


Work = Replacement | Update | JudgedAction
"""One thing that an apply was to do. All three have a `kind`, an `address`, a `verdict` and a `location`."""


@dataclass(frozen=True)
class Findings:
    replacements: tuple[Replacement, ...]
    failures: tuple[Failure, ...]
    leftovers: tuple[Leftover, ...]
    unchecked: tuple[Remark, ...]
    """Why a lost replacement could be missing from the list. Empty when the check is whole."""
    notes: tuple[Remark, ...]
    cascade: Cascade
    gaps: Gaps
    audit: Audit | None = None
    actions: tuple[JudgedAction, ...] = ()
    """In the order in which they were to run."""
    updates: tuple[Update, ...] = ()
    tainted: tuple[Address, ...] = ()
    """The owed instances that tfmend itself has tainted."""

    @property
    def work(self) -> tuple[Work, ...]:
        """Everything that has a verdict: the replacements, then the updates, then the actions."""
        return (*self.replacements, *self.updates, *self.actions)

    def unfinished(self, *kinds: WorkKind) -> list[Work]:
        """The work that is not done, of those kinds or of every kind."""
        return [work for work in self.work if work.verdict is not Verdict.DONE and (not kinds or work.kind in kinds)]

    def having(self, *verdicts: Verdict) -> list[Replacement]:
        return [each for each in self.replacements if each.explained.verdict in verdicts]

    @property
    def failures_now(self) -> list[Failure]:
        return [each for each in self.failures if not each.superseded]

    @property
    def addresses(self) -> set[Address]:
        """Every instance and action that it says anything about."""
        in_gaps = (finding.dependent for finding in self.gaps.findings)
        return {*(work.address for work in self.work), *self.duplicated, *in_gaps}

    @property
    def duplicated(self) -> list[Address]:
        """Those of which a first object may exist outside state."""
        twice = (each.address for each in self.leftovers if each.situation is Situation.MAYBE_CREATED_TWICE)
        return list(filter(None, twice))

    @property
    def only_duplicated(self) -> list[Address]:
        """Those with no debt besides, which a receipt for their address would drop too."""
        unfinished = {work.address for work in self.unfinished()}
        return [address for address in self.duplicated if address not in unfinished]

    @property
    def to_replace(self) -> list[Address]:
        return [each.address for each in self.having(Verdict.LOST, Verdict.AT_RISK)]

    @property
    def to_hold(self) -> list[Replacement]:
        """What a new plan must replace, with or without a flag."""
        return self.having(Verdict.LOST, Verdict.AT_RISK, Verdict.PENDING)

    @property
    def left_alone(self) -> set[Address]:
        """The inferred losses, which no recovery replaces unless they are included or the user asked for --history."""
        is_asked_for = self.audit is not None and self.audit.is_asked_for
        inferred = (each for each in self.to_hold if each.is_inferred)
        return {each.address for each in inferred if each.expected.is_from_a_copy or not is_asked_for}

    @property
    def to_invoke(self) -> list[ActionCall]:
        return list(dict.fromkeys(each.action_call for each in self.actions if each.verdict is Verdict.LOST))

    @property
    def to_redo(self) -> list[Update]:
        """The updates that a plain plan will not make, or may not."""
        return [each for each in self.updates if each.verdict.needs_replace]

    @property
    def unfinished_updates(self) -> list[Update]:
        return [each for each in self.updates if each.verdict is not Verdict.DONE]

    def waiting_for_updates(self, *verdicts: Verdict) -> set[Address]:
        """The dependents of refused updates with those verdicts. Making one again replaces them, so none goes first."""
        refused = [each.address for each in self.updates if each.verdict in verdicts and each.was_refused]
        names = {*refused, *(each.resource for each in refused)}
        found = [each.address for each in self.to_hold if not names.isdisjoint(each.triggers)] if names else []
        return {*found, *self.cascade.of(found)}

    @property
    def unfinished_actions(self) -> list[JudgedAction]:
        return [each for each in self.actions if each.verdict is not Verdict.DONE]

    @property
    def unfinished_replacements(self) -> list[Replacement]:
        return [each for each in self.replacements if each.verdict is not Verdict.DONE]
