"""The search for the objects that the state lacks.

    resource "aws_vpc" "main"    { cidr_block = "10.7.0.0/16" }
    resource "aws_subnet" "apps" { vpc_id = aws_vpc.main.id }

The subnet's `vpc_id` is known only in a plan that imports the VPC. So the search goes level by level: it proposes an
import for each instance whose dependencies are decided, makes a hidden plan with all the imports so far, and reads
from that plan whether each object exists and fits. The plans take no lock and change nothing.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache
from typing import Any

from tfmend.errors import TfmendError
from tfmend.failures.causes.classify import errors_of
from tfmend.failures.import_ids import id_mentioned_in, import_id
from tfmend.failures.kinds import Leftover, Situation
from tfmend.failures.masking.secrets import masker_for
from tfmend.failures.orphans import is_usable_id
from tfmend.incident.load import Incident
from tfmend.read.address import Address
from tfmend.read.config.dependencies import Dependencies, NodeKind, node_of
from tfmend.read.log.run import Run
from tfmend.read.plan.plan import CREATING, Action, Change, Plan, Reason
from tfmend.read.provider import Listed
from tfmend.read.state import id_text
from tfmend.recover.adoption.cautions import cautions_of
from tfmend.recover.adoption.listing import Listing, Providers
from tfmend.recover.adoption.matching import Matches, conflicts_in, known_values, matches_among
from tfmend.recover.adoption.results import Conclusion, Import, Result
from tfmend.recover.hidden_plan import make_hidden_plan
from tfmend.recover.planning.choices import variable_flags
from tfmend.recover.workspace import Workspace
from tfmend.system.generated import IMPORTS_FILE, generated_file
from tfmend.system.root.saved_plan import saved_plan
from tfmend.system.store import SavedRun

_NO_SUCH_OBJECT = "Cannot import non-existent remote object"


class PlanFailedError(Exception):
    """A plan failed for a reason other than tfmend's imports, so nothing could be looked for."""

    def __init__(self, run: Run) -> None:
        self.run = run


class _Way(Enum):
    """The ways of finding an object, in the order in which they are tried."""

    BY_LOG = auto()
    BY_IDENTITY = auto()
    BY_LIST = auto()
    BY_TABLE = auto()
    BY_ERROR = auto()
    """An id that the create's error mentions. It is a guess, so it proves neither an object nor that there is none."""


@dataclass
class _Candidate:
    """An approved create that may have made an object, and how far the search for that has come."""

    address: Address
    orphan: Leftover
    ways: list[_Way] = field(default_factory=lambda: list(_Way))
    """The ways that are left. The first is the one being tried."""
    trial: Import | None = None
    """The import that the next plan is to try."""
    was_missing: bool = False
    """Whether the provider said that the id in the log names no object."""

    @property
    def is_proven(self) -> bool:
        """Whether the log or an error shows that there is an object."""
        return self.orphan.situation in (Situation.CREATED_NOT_SAVED, Situation.NAME_TAKEN)


def search(workspace: Workspace, live: Incident, orphans: Iterable[Leftover], flags: Sequence[str]) -> list[Conclusion]:
    """A conclusion for each of the orphans. `flags` are those of the recovery's plan."""
    return _Search(workspace, live, orphans, flags).run()


class _Search:
    def __init__(self, workspace: Workspace, live: Incident, orphans: Iterable[Leftover], flags: Sequence[str]) -> None:
        self._workspace, self._live, self._flags = workspace, live, flags
        self._config, self._state = live.evidence.newest_config, live.timeline.state
        self._graph = Dependencies(self._config.modules if self._config else {})
        self._blocks_behind = cache(self._walk_from)
        self._providers = Providers(workspace.engine, variable_flags(flags))
        self._open = {orphan.address: _Candidate(orphan.address, orphan) for orphan in orphans if orphan.address}
        self._concluded: dict[Address, Conclusion] = {}
        deposed = ((address, item) for address, old in self._state.deposed.items() for item in old.values())
        in_state = {(address.type, item.id) for address, item in (*self._state.objects.items(), *deposed)}
        self._held = in_state | {(address.type, item.orphan.logged_id) for address, item in self._open.items()}
        """The type and id of each object that belongs to an address, and so can be no other's."""
        self._disputed: set[tuple[str, str | None]] = set()
        """The objects that match more than one instance."""
        self._plan, self._mask = Plan("", {}), masker_for(live.evidence)

    def run(self) -> list[Conclusion]:
        # The ids in the log need no values, so the first plan can try them all. But the user may have written an
        # import block for one of them, and the engine refuses two for one address.
        if self._config and () in self._config.modules and ("import",) not in self._config.modules[()]:
            for candidate in self._open.values():
                orphan = candidate.orphan
                if orphan.handle and self._config.declares(candidate.address):
                    candidate.trial = Import(candidate.address, orphan.handle)
        while self._open:
            failure = self._plan_with_the_imports()
            self._judge_the_trials(failure)
            while self._advance(is_plan_whole=failure is None):
                pass
        return sorted(self._concluded.values(), key=lambda conclusion: conclusion.address.sort_key())

    # Planning, and reading the plan

    def _plan_with_the_imports(self) -> Run | None:
        """Make a plan with the imports that are decided and those on trial. Returns its errors, if it had any."""
        engine, scratch = self._workspace.engine, self._workspace.writer.scratch
        trials = [candidate.trial for candidate in self._open.values() if candidate.trial]
        decided = [conclusion.to_import for conclusion in self._concluded.values() if conclusion.to_import]
        with generated_file(engine.folder / IMPORTS_FILE, "".join(f"{block}\n" for block in (*decided, *trials))):
            made = make_hidden_plan(engine, scratch, (*self._flags, "-lock=false"), "to find what the state lacks")
        if isinstance(made, Plan):
            self._plan = made
            return None
        if not trials:
            raise PlanFailedError(made)
        self._plan = Plan("", {})
        with suppress(TfmendError):  # a failed plan still holds all that did not depend on the failure
            self._plan = saved_plan(SavedRun(scratch).plan, engine, may_be_errored=True).plan
        return made

    def _judge_the_trials(self, failure: Run | None) -> None:
        """Decide each import on trial whose dependencies are decided, or move on to the next way if it failed."""
        trials = [candidate for candidate in self._open.values() if candidate.trial]
        unplanned = [candidate.address for candidate in trials if candidate.address not in self._plan.changes]
        missing = [error.detail for error in failure.errors if error.summary == _NO_SUCH_OBJECT] if failure else []
        # The engine may stop at the first missing object. An import that it never got to is tried by the next plan.
        is_cut_short = any(_names(detail, address) for detail in missing for address in unplanned)
        has_progress = False
        for candidate in sorted(trials, key=lambda candidate: len(self._blocks_behind(candidate.address))):
            address, change = candidate.address, self._plan.changes.get(candidate.address)
            if change and not self._waits(address):
                self._judge(candidate, change)
            elif change or any(self._depends_on(address, other) for other in unplanned):
                continue
            elif failure is None:  # the plan is targeted, and leaves the instance out
                self._conclude(candidate, Result.NOT_THERE)
            elif not (is_missing := any(_names(detail, address) for detail in missing)) and is_cut_short:
                continue
            elif candidate.ways[0] is _Way.BY_ERROR or not is_missing:
                self._try_the_next_way(candidate)
            elif candidate.ways[0] is _Way.BY_LOG:  # the type may be imported by another id than it logs
                candidate.was_missing = True
                self._try_the_next_way(candidate)
            else:
                self._conclude(candidate, Result.NOT_THERE)
            has_progress = True
        if failure and not has_progress:
            raise PlanFailedError(failure)

    def _judge(self, candidate: _Candidate, change: Change) -> None:
        """Decide an import by what the plan does with its object."""
        address, details, ids = candidate.address, change.details(), (change.before_id,)
        is_the_logged = candidate.orphan.situation is Situation.CREATED_NOT_SAVED and (
            candidate.ways[0] is _Way.BY_LOG or change.before_id == candidate.orphan.logged_id
        )
        if not (change.imports and details):
            self._try_the_next_way(candidate)
        elif self._is_at_another_address(address, change):
            self._conclude(candidate, Result.HELD_ELSEWHERE, ids)
        elif change.reason is Reason.CANNOT_UPDATE:
            forcing = [delta for delta in details.deltas if any(map(delta.touches, change.forced or ()))]
            names = [str(delta.path[0]) for delta in forcing if delta.path]
            is_another = candidate.ways[0] is _Way.BY_LIST and any(delta.known for delta in forcing)
            result = Result.NOT_THERE if is_another and not candidate.is_proven else Result.WOULD_BE_REPLACED
            self._conclude(candidate, result, ids, names)
        elif not is_the_logged and (conflicts := conflicts_in(details, self._arguments(address))):
            self._conclude(candidate, Result.OTHER_VALUES, ids, conflicts)
        else:
            was_refused = candidate.orphan.situation is Situation.NAME_TAKEN
            result = Result.ALREADY_EXISTS if was_refused else Result.FOUND
            self._conclude(candidate, Result.CREATED_BY_THE_RUN if is_the_logged else result, ids, imports=True)

    # Proposing the next imports

    def _advance(self, is_plan_whole: bool) -> bool:
        """Take each candidate as far as it can go without another plan. Returns whether any was decided."""
        before = len(self._open)
        for candidate in [candidate for candidate in self._open.values() if not candidate.trial]:
            address, change = candidate.address, self._plan.changes.get(candidate.address)
            if self._cannot_have_begun(candidate):
                self._conclude(candidate, Result.NOT_THERE)
            elif self._waits(address) or (change is None and not is_plan_whole):
                continue
            elif change is None or change.imports or change.action is Action.DELETE:
                self._conclude(candidate, Result.NOT_THERE)  # the plan makes no object here
            elif address in self._state.objects:
                self._look_beside_the_old_object(candidate)
            else:
                self._propose(candidate, self._values(address))
        return len(self._open) < before

    def _propose(self, candidate: _Candidate, values: Mapping[str, Any]) -> None:
        """Put an import on trial, by the first way that applies. A list may decide the candidate without one."""
        address, orphan = candidate.address, candidate.orphan
        while candidate.ways:
            handle: str | Mapping[str, Any] | None = None
            match candidate.ways[0]:
                case _Way.BY_LOG:
                    handle = orphan.handle or (orphan.logged_id and import_id(address.type, values, orphan.logged_id))
                case _Way.BY_IDENTITY:
                    handle = self._identity(address, values)
                case _Way.BY_LIST if (objects := self._listed(candidate)) is not None:
                    if (match := self._only_match(candidate, objects)) is None:
                        return
                    handle = match.identity
                case _Way.BY_TABLE:
                    handle = import_id(address.type, values)
                case _Way.BY_ERROR if mentioned := self._id_in_an_error(address):
                    handle = import_id(address.type, values, mentioned)
            if handle:
                candidate.trial = Import(address, handle)
                return
            del candidate.ways[0]
        self._conclude(candidate, Result.NOT_THERE if candidate.was_missing else Result.COULD_NOT_LOOK)

    def _only_match(self, candidate: _Candidate, objects: Sequence[Listed]) -> Listed | None:
        """The one listed object that is the candidate's. If there is none or several, this decides the candidate."""
        address, logged_id = candidate.address, candidate.orphan.logged_id
        if logged_id and (logged := next((item for item in objects if _id_of(item) == logged_id), None)):
            return logged
        exact, near = self._free_matches(address, objects)
        rivals = (other for other in self._open if other != address and other.type == address.type)
        has_a_rival = len(exact) == 1 and any(
            not self._waits(other) and exact[0] in self._free_matches(other, objects)[0]
            for other in rivals
            if not self._open[other].orphan.logged_id
        )
        is_disputed = len(exact) == 1 and (address.type, _id_of(exact[0])) in self._disputed
        if len(exact) == 1 and not (has_a_rival or is_disputed):
            return exact[0]
        if exact:
            self._disputed.update((address.type, _id_of(item)) for item in exact)
            self._conclude(candidate, Result.SEVERAL_MATCHES, map(_id_of, exact))
        elif near:
            self._conclude(candidate, Result.OTHER_VALUES, (_id_of(item) for item, _ in near), near[0][1])
        else:
            is_hidden = candidate.orphan.situation is Situation.NAME_TAKEN  # it exists, and has other values
            self._conclude(candidate, Result.OTHER_VALUES if is_hidden else Result.NOT_THERE)
        return None

    def _look_beside_the_old_object(self, candidate: _Candidate) -> None:
        """Decide a replacement whose old object the state still has. No import is possible there."""
        address, values = candidate.address, self._values(candidate.address)
        if candidate.is_proven:
            self._conclude(candidate, Result.ADDRESS_IS_TAKEN, [candidate.orphan.logged_id])
        elif import_id(address.type, values) or self._identity(address, values):
            self._conclude(candidate, Result.NOT_THERE)  # its arguments name it, so there cannot be two
        elif (objects := self._listed(candidate)) is None:
            self._conclude(candidate, Result.COULD_NOT_LOOK)
        else:
            exact, near = self._free_matches(address, objects)
            ids = [*map(_id_of, exact), *(_id_of(item) for item, _ in near)]
            self._conclude(candidate, Result.ADDRESS_IS_TAKEN if ids else Result.NOT_THERE, ids)

    def _try_the_next_way(self, candidate: _Candidate) -> None:
        candidate.trial = None
        del candidate.ways[0]

    def _conclude(
        self,
        candidate: _Candidate,
        result: Result,
        ids: Iterable[str | None] = (),
        attributes: Iterable[str] = (),
        imports: bool = False,
    ) -> None:
        address, ids = candidate.address, list(ids)
        if imports:
            self._held.update((address.type, id_) for id_ in ids)
        self._concluded[address] = Conclusion(
            address,
            result,
            candidate.trial if imports else None,
            tuple(id_ for id_ in ids if id_ and is_usable_id(id_, self._mask)),
            tuple(dict.fromkeys(attributes)),
            tuple(cautions_of(address, self._plan, self._live.evidence)) if imports else (),
        )
        del self._open[address]

    # Look-ups

    def _values(self, address: Address) -> Mapping[str, Any]:
        """The values that a create would give the instance. Where the plan creates nothing, only its arguments."""
        change = self._plan.changes.get(address)
        values = details.after if change and (details := change.details()) else {}
        if change and change.action in CREATING:
            return values
        return {name: value for name, value in values.items() if name in self._arguments(address)}

    def _arguments(self, address: Address) -> frozenset[str]:
        block = self._live.evidence.block_now(address)
        return block.arguments if block else frozenset()

    def _identity(self, address: Address, values: Mapping[str, Any]) -> Mapping[str, Any] | None:
        identity = self._providers.schemas.identities.get(address.type)
        return known_values(values, identity) if identity and any(identity.values()) else None

    def _id_in_an_error(self, address: Address) -> str | None:
        """The id that the instance's newest error mentions, unless that object belongs to an address."""
        runs = (apply.run for apply in reversed(self._live.evidence.open_applies) if apply.run)
        ids = (id_mentioned_in(error) for run in runs for error in errors_of(run) if error.address == address)
        return next(
            (id_ for id_ in ids if is_usable_id(id_, self._mask) and (address.type, id_) not in self._held), None
        )

    def _listing(self, address: Address) -> Listing | None:
        return self._providers.listing_for(address, self._plan.providers.get(address, ""), self._values(address))

    def _listed(self, candidate: _Candidate) -> list[Listed] | None:
        """The objects among which the candidate's would be. The query also fetches what later levels will need."""
        if (listing := self._listing(candidate.address)) is None:
            return None
        needing_a_list = (
            address
            for address, other in self._open.items()
            if not other.trial and not self._arguments(address) >= self._required_identity(address)
        )
        return self._providers.objects_in(listing, list(filter(None, map(self._listing, needing_a_list))))

    def _required_identity(self, address: Address) -> set[str]:
        identity = self._providers.schemas.identities.get(address.type, {})
        return {name for name, is_required in identity.items() if is_required}

    def _free_matches(self, address: Address, objects: Sequence[Listed]) -> Matches:
        """The listed objects that have the instance's planned values, and that belong to no address."""
        exact, near = matches_among(objects, self._values(address), self._arguments(address))

        def is_free(item: Listed) -> bool:
            return _id_of(item) is None or (address.type, _id_of(item)) not in self._held

        return Matches(list(filter(is_free, exact)), [pair for pair in near if is_free(pair[0])])

    def _is_at_another_address(self, address: Address, change: Change) -> bool:
        """Whether the state has the object of this import already. Removing either block would then destroy it.

        An id can be a name that is used again in another account or region, so the provider and region count too.
        """

        def place(instance: Address) -> tuple[str | None, Any]:
            planned = self._plan.changes.get(instance)
            before = details.before if planned and (details := planned.details()) else None
            return self._plan.providers.get(instance), (before or {}).get("region")

        return change.before_id is not None and any(
            other not in self._plan.changes or place(other) == place(address)
            for other, item in self._state.objects.items()
            if (other.mode, other.type, item.id) == (address.mode, address.type, change.before_id)
        )

    def _waits(self, address: Address) -> bool:
        """Whether the instance depends on a candidate that is not decided, so that its values may not be known yet."""
        behind = self._blocks_behind(address)
        return any(other.block in behind for other in self._open)

    def _cannot_have_begun(self, candidate: _Candidate) -> bool:
        """Whether no log shows the create, and the engine would have waited for an object that is not there."""
        never_made = (
            address
            for address, conclusion in self._concluded.items()
            if conclusion.result is Result.NOT_THERE and address not in self._state.objects
            if address not in self._plan.changes or not self._plan.changes[address].imports
        )
        is_unlogged = candidate.orphan.situation is Situation.MAY_HAVE_BEGUN
        # Two instances of one module do not wait for each other.
        return is_unlogged and any(
            self._depends_on(candidate.address, other)
            for other in never_made
            if other.module == candidate.address.module or "[" not in other.module
        )

    def _depends_on(self, address: Address, other: Address) -> bool:
        return other.block in self._blocks_behind(address)

    def _walk_from(self, address: Address) -> set[str]:
        """The resource blocks that the instance depends on, directly or not."""
        reached = self._graph.walk([node_of(address)])
        return {node.block for node, _ in reached if node.kind is NodeKind.RESOURCE} - {address.block}


def _id_of(item: Listed) -> str | None:
    return id_text(item.resource_object.get("id"))


def _names(detail: str, address: Address) -> bool:
    """Whether an error's text names the instance. The engine quotes the address, and may wrap the line anywhere."""
    return re.sub(r"[\s\\]", "", f'"{address}"') in re.sub(r"[\s\\]", "", detail)
