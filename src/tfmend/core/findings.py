"""What does the analysis conclude, and what must a recovery do about it?

    replacements:  aws_api_gateway_deployment.orders is lost, triggered by aws_api_gateway_rest_api.orders
    failures:      aws_api_gateway_deployment.orders was throttled
    to_replace:    [aws_api_gateway_deployment.orders]

The reports and the recovery read these `Findings`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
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
"""The instances that a plan must replace, with their verdicts. None marks one that is there only on the user's word."""


class Dates(NamedTuple):
    """The dates of a loss that was found in the state's history."""

    changed: Stamp
    """The state version in which the trigger's change first shows."""
    dependent: Stamp
    is_creation: bool
    """Whether the dependent was created in the version `dependent`. If not, it is at least that old."""


class Replacement(Struct, frozen=True):
    """The verdict on one instance that should have been replaced."""

    address: Address
    """The address today. `expected.address` is the one in the plan, before any move."""
    explained: ExplainedVerdict
    expected: ExpectedReplacement
    status: Status
    triggers: tuple[Address, ...]
    location: Location | None = None
    """Where its replace_triggered_by is written."""
    dates: Dates | None = None
    trigger_may_be_unchanged: bool = False
    """Nothing shows that the trigger has changed yet. If that change is rolled back, no replacement is needed."""

    @property
    def kind(self) -> WorkKind:
        return WorkKind.REPLACEMENT

    @property
    def verdict(self) -> Verdict:
        return self.explained.verdict

    @property
    def is_only_requested(self) -> bool:
        """Whether only a -replace of the user's called for it, and no trigger."""
        return self.expected.origin is Origin.REQUESTED and not self.triggers

    @property
    def is_inferred(self) -> bool:
        """Whether the loss rests on a comparison of states or on a copy of the note, so the user must confirm it."""
        return self.expected.origin is Origin.GAP or self.expected.is_from_a_copy


Work = Replacement | Update | JudgedAction
"""One thing that an apply was to do. All three have a `kind`, an `address`, a `verdict` and a `location`."""


@dataclass(frozen=True)
class Findings:
    """Everything that `analyze` concludes about one incident."""

    replacements: tuple[Replacement, ...]
    failures: tuple[Failure, ...]
    leftovers: tuple[Leftover, ...]
    unchecked: tuple[Remark, ...]
    """The reasons why a loss could be missing from these findings. Empty if everything was checked."""
    notes: tuple[Remark, ...]
    """Remarks on the evidence that hide no loss. They have nothing to do with the note in the state."""
    cascade: Cascade
    gaps: Gaps
    """What was found in the spans of the state's history that no known apply explains."""
    audit: Audit | None = None
    actions: tuple[JudgedAction, ...] = ()
    """The actions, in the order in which they were to run."""
    updates: tuple[Update, ...] = ()
    tainted: tuple[Address, ...] = ()
    """The instances among `replacements` that tfmend itself has tainted."""

    @property
    def work(self) -> tuple[Work, ...]:
        """Everything that has a verdict: the replacements, then the updates, then the actions."""
        return (*self.replacements, *self.updates, *self.actions)

    def unfinished(self, *kinds: WorkKind) -> list[Work]:
        """The work that is not done, of those kinds or of every kind."""
        return [work for work in self.work if work.verdict is not Verdict.DONE and (not kinds or work.kind in kinds)]

    def having(self, *verdicts: Verdict) -> list[Replacement]:
        """The replacements that have one of these verdicts."""
        return [replacement for replacement in self.replacements if replacement.explained.verdict in verdicts]

    @property
    def failures_now(self) -> list[Failure]:
        """The failures that no later run has superseded."""
        return [failure for failure in self.failures if not failure.superseded]

    @property
    def addresses(self) -> set[Address]:
        """Every instance and action that the findings say anything about."""
        in_gaps = (finding.dependent for finding in self.gaps.findings)
        return {*(work.address for work in self.work), *self.duplicated, *in_gaps}

    @property
    def duplicated(self) -> list[Address]:
        """The instances that may have been created twice, with the first object left outside the state."""
        twice = (leftover.address for leftover in self.leftovers if leftover.situation is Situation.MAYBE_CREATED_TWICE)
        return list(filter(None, twice))

    @property
    def timed_out(self) -> list[Address]:
        """The instances that are tainted only because their create timed out."""
        slow = (leftover.address for leftover in self.leftovers if leftover.situation is Situation.CREATE_TIMED_OUT)
        return list(filter(None, slow))

    @property
    def only_duplicated(self) -> list[Address]:
        """The `duplicated` instances with no unfinished work. Accepting any other address would accept its work too."""
        unfinished = {work.address for work in self.unfinished()}
        return [address for address in self.duplicated if address not in unfinished]

    @property
    def to_replace(self) -> list[Address]:
        """The instances that need a -replace flag."""
        return [replacement.address for replacement in self.having(Verdict.LOST, Verdict.AT_RISK)]

    @property
    def required_replacements(self) -> list[Replacement]:
        """The replacements that a recovery plan must contain, whether or not they need a -replace flag."""
        return self.having(Verdict.LOST, Verdict.AT_RISK, Verdict.PENDING)

    @cached_property
    def left_alone(self) -> frozenset[Address]:
        """The inferred losses, which no recovery replaces unless they are included or the user asked for --history."""
        is_asked_for = self.audit is not None and self.audit.is_asked_for
        inferred = (replacement for replacement in self.required_replacements if replacement.is_inferred)
        return frozenset(
            replacement.address for replacement in inferred if replacement.expected.is_from_a_copy or not is_asked_for
        )

    @property
    def to_invoke(self) -> list[ActionCall]:
        """The lost actions, each of which needs an -invoke."""
        return list(dict.fromkeys(action.action_call for action in self.actions if action.verdict is Verdict.LOST))

    @property
    def to_redo(self) -> list[Update]:
        """The updates that a plain plan will not make, or may not."""
        return [update for update in self.updates if update.verdict.needs_replace]

    @property
    def unfinished_updates(self) -> list[Update]:
        return [update for update in self.updates if update.verdict is not Verdict.DONE]

    def waiting_for_updates(self, *verdicts: Verdict) -> set[Address]:
        """The instances that are triggered, directly or not, by a refused update with one of these verdicts.

        Making that update again replaces them, so a recovery must not replace them before it.
        """
        refused = [update.address for update in self.updates if update.verdict in verdicts and update.was_refused]
        names = {*refused, *(address.resource for address in refused)}
        dependents = (
            [
                replacement.address
                for replacement in self.required_replacements
                if not names.isdisjoint(replacement.triggers)
            ]
            if names
            else []
        )
        return {*dependents, *self.cascade.of(dependents)}

    @property
    def unfinished_actions(self) -> list[JudgedAction]:
        return [action for action in self.actions if action.verdict is not Verdict.DONE]

    @property
    def unfinished_replacements(self) -> list[Replacement]:
        return [replacement for replacement in self.replacements if replacement.verdict is not Verdict.DONE]
