"""Everything that is known about one incident: the applies, the state, the configuration and tfmend's own records.

incident/ reads the files and fills in an `Evidence`. That is the input of the analysis in core/.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Protocol

import msgspec
from msgspec import Struct

from tfmend.failures.causes.classify import applies_nothing
from tfmend.read.address import Address
from tfmend.read.config.modules import Config
from tfmend.read.config.moves import pending_moves
from tfmend.read.config.resource_block import ResourceBlock
from tfmend.read.engines import EngineVersion
from tfmend.read.log.run import Ending, Run, Verb
from tfmend.read.note import Note
from tfmend.read.plan.plan import Coverage, Plan
from tfmend.read.remarks import Remark
from tfmend.read.state import State, StateObject
from tfmend.read.values import is_garbled
from tfmend.runs.checkpoint import Checkpoint, GapFinding
from tfmend.runs.identity import Fingerprint, digest, looks_generated


class Apply(NamedTuple):
    """A plan and the run that applied it. The run is None when its log is missing."""

    plan: Plan
    run: Run | None

    @property
    def time(self) -> float:
        """When the log was last written, or else the plan. 0 if neither is known."""
        return (self.run and self.run.saved_at) or self.plan.saved_at or 0

    @property
    def is_saved(self) -> bool:
        """Whether the engine got to write all that it did to the backend."""
        return self.run is not None and self.run.saved_state

    @property
    def has_begun(self) -> bool:
        """Whether the log shows that the engine set to work, and did not just refuse the plan or meet a lock."""
        run = self.run
        return run is not None and (run.is_from_note or (run.applied and not applies_nothing(run)))

    @property
    def ended_cleanly(self) -> bool:
        """Whether the log ends in success.

        An -invoke that Ctrl-C cancels also prints "Apply complete!", but does not count.
        """
        run = self.run
        is_cancelled = run is not None and bool(self.plan.invoked_by_flag and (run.interrupts or run.callers))
        return run is not None and run.ending is Ending.COMPLETE and not is_cancelled

    @property
    def approved_digest(self) -> str:
        """The digest of the plan that a person approved. For a recovery, that is the failed plan which it finishes."""
        return (self.run and self.run.finishes) or self.plan.digest

    @property
    def has_whole_log(self) -> bool:
        """Whether the log is complete, so that a step which it does not show was not taken in this apply."""
        return self.run is not None and _is_whole(self.plan, self.run)

    @property
    def is_targeted(self) -> bool:
        """Whether the apply was targeted. If so, it can end cleanly and still skip changes that its plan holds."""
        return self.plan.coverage is Coverage.TARGETED or bool(self.run and self.run.targeted)

    @property
    def applied_all(self) -> bool:
        """Whether this was a plain, untargeted apply that ended cleanly, and so left no change to be made."""
        return self.run is not None and self.run.ending is Ending.COMPLETE and self.run.plain and not self.is_targeted

    @property
    def ran_all_actions(self) -> bool:
        """Whether every action ran. Ctrl-C cancels them in silence: the engine says "Apply complete!" and exits 0."""
        run = self.run
        if run is None or run.interrupts or run.callers:
            return False
        # With lines missing, "Apply complete!" may be the output of an action and not of the engine.
        return self.applied_all and not (run.calls and run.has_holes)

    def names(self) -> set[str]:
        """Digests by which this apply's plan or log can be recognised later, once tfmend has deleted its own copy."""
        plan, run = self
        identities: list[object] = []
        if plan.lists_no_ops:
            identities.append((plan.lineage, plan.serial, sorted(map(str, plan.outline().items()))))
        if run and run.operations:
            identities.append((sorted(map(str, run.operations.items())), is_unmistakable(run) or run.saved_at))
        return {digest(identity, "") for identity in identities}


class RecordedAs(Enum):
    """What tfmend did about an instance or an action. The store holds these values, so their spelling is fixed."""

    REPLACED = "replaced"
    TAINTED = "tainted"
    ACCEPTED = "forgiven"
    REWOUND = "rewound"
    INVOKING = "invoking"
    INVOKED = "invoked"


class RecordedWork(Struct, frozen=True):
    """A record in the store of what tfmend did about one instance or action, such as replacing or accepting it.

    It says nothing about a plan that was made after it: see `covers`.
    """

    recorded_as: RecordedAs = msgspec.field(name="settlement")
    lineage: str
    serial: int | None
    time: float
    fingerprint: Fingerprint | None = None
    """Identifies the object that the record is about. For a replacement, that is the new object."""
    runs: tuple[str, ...] | None = None
    """For an action, the `Apply.names` of the applies that had lost it."""

    def is_ahead_of(self, state: State) -> bool:
        """Whether the record is of another lineage, or of a later serial than the state has, as after a restore."""
        if self.lineage and state.lineage and self.lineage != state.lineage:
            return True
        return self.serial is not None and state.serial is not None and state.serial < self.serial

    def covers(self, plan: Plan) -> bool:
        """Whether the record was made after that plan, and so can answer for what the plan's apply lost."""
        if self.lineage and plan.lineage and self.lineage != plan.lineage:
            return False
        if self.serial is not None and plan.serial is not None and plan.serial != self.serial:
            return plan.serial < self.serial
        # The serials do not decide, so the times do. A record with no fingerprint may be in the store's format 1, which
        # holds the serial of the plan that it is about, and was written some time after that plan was made.
        moment = (self.fingerprint is None and plan.made_at) or plan.saved_at
        return moment is not None and moment <= self.time


ACCEPTING = RecordedWork(RecordedAs.ACCEPTED, "", None, math.inf)
"""Stands in for the record of an acceptance that the running command is about to write."""


class OwnWrites(NamedTuple):
    """A span of serials in which only tfmend wrote the state, according to the store or the note."""

    lineage: str
    first: int
    last: int

    def cover(self, serial: int, state: State) -> bool:
        """Whether only tfmend has written the state since it had that serial."""
        return self.lineage == state.lineage and self.first <= serial and self.last == state.serial


class FilesSince(Protocol):
    def __call__(self, plan: Plan, patterns: Collection[str], /) -> bool | None:
        """Whether the files that match the patterns are unchanged since that plan. None if nothing can show it."""


@dataclass(frozen=True)
class Evidence:
    """Everything that is known about one incident. Any part may be missing."""

    applies: tuple[Apply, ...] = ()
    """Oldest first."""
    state: State | None = None
    """The newest state. That is errored.tfstate, if the engine left one and it has not been pushed."""
    stale_backend: State | None = None
    """What the backend holds, when `state` has not reached it."""
    config: Config | None = None
    """The configuration as the newest apply had it."""
    config_now: Config | None = None
    """The configuration as it is in the folder today."""
    backup: State | None = None
    """The local backend's copy from before the last command that wrote the state."""
    checkpoint: Checkpoint | None = None
    seen_finished: frozenset[Apply] = frozenset()
    """The applies that the checkpoint lists: tfmend has seen that all their work was finished."""
    found_logs: frozenset[str] = frozenset()
    """The logs that tfmend found in the folder. The user did not name them, so other applies may have come between."""
    old_logs: frozenset[str] = frozenset()
    """The `found_logs` that are old enough for other applies to have followed them."""
    named_plan: str = ""
    """The digest of the plan that --plan gave."""
    note: Note | None = None
    """The note in the state. If an apply has removed it, the copy in that apply's saved plan."""
    note_is_a_copy: bool = False
    """An apply without tfmend removed the note. The copy can then show a loss, but allows no change."""
    next_plan: Plan | None = None
    """A plain plan that was made after the failure, from --next-plan."""
    recorded_work: Mapping[Address, RecordedWork] = field(default_factory=dict)
    recorded_actions: Mapping[str, RecordedWork] = field(default_factory=dict)
    """The store's records of actions, by `str(ActionCall)`."""
    rewinds: Mapping[Address, RecordedWork] = field(default_factory=dict)
    """The store's records of rewinds, each with a fingerprint of the old values that tfmend put back in the state."""
    are_files_unchanged: FilesSince | None = None
    lock_answer: Run | None = None
    """What the engine said when it was last asked for the state's lock."""
    was_killed: bool = False
    """A person has said that the approved plan's apply was killed, and only tfmend has written the state since."""
    digest_key: str = ""
    """The store's secret key for fingerprints and for the checkpoint's digests."""
    own_writes: OwnWrites | None = None
    writes_from_here: OwnWrites | None = None
    """Like `own_writes`, but by the store alone, and so without what tfmend wrote on a colleague's machine."""
    engine: EngineVersion = EngineVersion()  # noqa: RUF009
    notes: tuple[Remark, ...] = ()
    """Remarks from gathering the evidence, such as a file that was left out."""
    local_secrets: tuple[Any, ...] = ()
    given_values: tuple[str, ...] = ()
    """The values of variables from -var, named files and the environment. They are masked in every quoted error."""
    cleared: bool = False
    """tfmend found nothing unfinished at this very serial, and then deleted its saved runs."""

    @property
    def runs(self) -> list[Run]:
        return [apply.run for apply in self.applies if apply.run]

    @property
    def objects(self) -> Mapping[Address, StateObject]:
        """The state's current objects. Empty without a state."""
        return self.state.objects if self.state else {}

    @property
    def newest_config(self) -> Config | None:
        return self.config_now or self.config

    @cached_property
    def pending_moves(self) -> Mapping[Address, Address]:
        """For each `moved` block that is not applied yet, the address in the state and the address in the next plan."""
        return pending_moves(self.newest_config, self.objects) if self.newest_config else {}

    def block_now(self, address: Address) -> ResourceBlock | None:
        """The resource block that the next plan will read.

        A Terragrunt unit's folder holds only some of the blocks, so the saved plan's configuration supplies the rest.
        """
        return next(filter(None, (config.block(address) for config in (self.config_now, self.config) if config)), None)

    @property
    def checkpoint_findings(self) -> list[GapFinding]:
        return self.checkpoint.findings if self.checkpoint else []

    @property
    def open_applies(self) -> list[Apply]:
        """The applies that tfmend has not seen finished."""
        return [apply for apply in self.applies if apply not in self.seen_finished]

    @property
    def current_applies(self) -> list[Apply]:
        """The open applies, without those whose logs were found in the folder and predate the checkpoint."""
        limit = self.checkpoint.time if self.checkpoint else -1
        return [apply for apply in self.open_applies if apply.plan.source not in self.found_logs or apply.time > limit]

    @property
    def is_all_done(self) -> bool:
        """Whether tfmend has seen the newest apply finished, with all the work that it left."""
        return bool(self.applies) and self.applies[-1] in self.seen_finished

    @property
    def last_plan(self) -> Plan | None:
        """The newest plan that holds the values of its variables. A printed plan does not."""
        return next((apply.plan for apply in reversed(self.applies) if apply.plan.variables is not None), None)


@lru_cache(maxsize=1024)  # this is asked once for each instance
def _is_whole(plan: Plan, run: Run) -> bool:
    return (
        (run.ending is not Ending.NONE or run.ends_at_a_kill)
        and not run.has_holes
        and (bool(run.operations) or run.added == 0 or applies_nothing(run))
        and not (plan.lists_no_ops and any(map(is_garbled, run.operations.keys() - plan.changes.keys())))
    )


@lru_cache(maxsize=1024)
def is_unmistakable(run: Run) -> bool:
    """Whether the run created or destroyed an object with a generated id, so that no other run has the same log."""
    return any(step.finished and step.verb is not Verb.UPDATE and looks_generated(step.id) for _, step in run.steps())
