"""Whether a plan, a log and a state belong together.

A log from another workspace, or a state from before the apply, would give confident and wrong verdicts. `fits` tells
whether a run can be the apply of a plan. The `check_` functions raise an error that names the file which does not
belong. `runs_of` picks the right unit out of a log that holds several, as Terragrunt's `run --all` does.
"""

from collections.abc import Collection, Mapping, Sequence

from tfmend.errors import TfmendError
from tfmend.read.address import Address
from tfmend.read.log.run import Ending, Log, LoggedStep, Run, Verb
from tfmend.read.plan.plan import CREATING, REPLACING, Action, Change, Coverage, Plan, Reason
from tfmend.read.state import State
from tfmend.read.values import is_garbled, is_planned, value_at
from tfmend.runs.evidence import Apply
from tfmend.runs.identity import looks_generated
from tfmend.text import some_of

_SAME_RUN = "Use the plan, the state and the log of one and the same apply, with its workspace selected."


class ForeignError(TfmendError):
    """A plan, a log or a state belongs to another root module or workspace than the rest of the evidence."""


def fits(plan: Plan, run: Run) -> bool:
    """Whether this run could be the one that applied this plan."""
    if run.plan and not _is_printed_form(run.plan, plan):
        return False
    if not _calls_are_planned(plan, run):
        return False
    # The log's summary can miss a create that overlapped the destroy of a deposed object, so count the steps too.
    if run.added is not None:
        creates = max(run.added, len({address for address, step in run.steps() if step.verb is Verb.CREATE}))
        if creates != plan.additions and not (run.targeted and creates < plan.additions):
            return False
    legible = (pair for pair in run.steps() if pair[0] in plan.changes or not is_garbled(pair[0]))
    return all(_planned(plan, address, step) for address, step in legible)


def _calls_are_planned(plan: Plan, run: Run) -> bool:
    """Whether the saved plan has every action that the log shows running."""
    if not plan.lists_no_ops:
        return True
    planned = {(invocation.action, invocation.trigger) for invocation in plan.invocations or ()}
    return all(
        (call.action, call.trigger) in planned or is_garbled(call.action) or (call.trigger and is_garbled(call.trigger))
        for call in run.calls
    )


def _is_printed_form(printed: Plan, plan: Plan) -> bool:
    """Whether a plan that a log printed is this plan, or a part of it if the log is cut."""
    shown, whole = _readable(printed.outline()).items(), _readable(plan.outline()).items()
    if not (shown <= whole if printed.coverage is Coverage.FRAGMENT else shown == whole):
        return False
    pairs = ((change, plan.changes.get(address)) for address, change in printed.changes.items())
    return all(_is_same_change(one, other) for one, other in pairs if other)


def _is_same_change(printed: Change, saved: Change) -> bool:
    """Whether the ids and the values agree.

    The addresses are not enough, since every release may change the same ones.
    """
    if printed.before_id and saved.before_id not in (None, printed.before_id):
        return False
    shown = printed.details() if printed.action is Action.UPDATE else None
    legible = [delta for delta in shown.deltas if delta.is_legible] if shown else []
    details = saved.details() if legible else None
    return details is None or all(is_planned(value_at(details.after, delta.path), delta.after) for delta in legible)


def _readable(outline: dict[Address, tuple[Action, bool]]) -> dict[Address, tuple[Action, bool]]:
    """The part of a plan's outline that is compared, which leaves out deletes and addresses that a log may garble."""
    return {
        address: entry
        for address, entry in outline.items()
        if entry[0] is not Action.DELETE and not is_garbled(address)
    }


def _planned(plan: Plan, address: Address, operation: LoggedStep) -> bool:
    """Whether the plan calls for this logged step."""
    if operation.verb is Verb.DELETE and address in plan.deposed:
        return True
    change = plan.changes.get(address)
    if change is None:
        return False
    if operation.verb is Verb.CREATE:
        return change.action in (*CREATING, Action.UNRECOGNISED)
    if operation.id and change.before_id and operation.id != change.before_id:
        return False
    if operation.verb is Verb.UPDATE:
        return change.action in (Action.UPDATE, Action.UNRECOGNISED)
    return change.action in (*REPLACING, Action.DELETE, Action.UNRECOGNISED)


# Refusing evidence that does not belong.


def check_log(run: Run, plan: Plan | None, state: State | None, created: Collection[Address]) -> None:
    """Refuse a log that is about other objects. `created` are the instances that any run created or destroyed."""
    known = [*([plan.changes, plan.deposed] if plan else []), *([state.objects, state.deposed] if state else [])]
    updated = {address: step.id for address, step in run.steps() if step.verb is Verb.UPDATE}
    named = [*run.operations, *run.refreshed] if plan else [*updated, *_left_alone(run)]
    if known and named and not any(address in group for address in named for group in known):
        if not (state and _holds_any(state, run)):
            raise ForeignError(run.source, f"it is about other resources ({some_of(named)})", _SAME_RUN)
    elif state and _has_other_ids(run, state, updated, created) and not (plan and fits(plan, run)):
        problem = (
            f"it shows objects with other ids than those in {state.source}, so it is from another run or workspace"
        )
        raise ForeignError(run.source, problem, _SAME_RUN)


def _left_alone(run: Run) -> list[Address]:
    """The instances that the run refreshed and did not plan to change. These must still be in the state."""
    plan = run.plan
    return (
        [address for address in run.refreshed if address not in plan.changes and address not in plan.deposed]
        if plan
        else []
    )


def _has_other_ids(run: Run, state: State, updated: Mapping[Address, str | None], created: Collection[Address]) -> bool:
    """Whether every object that the run updated has another id in the state, and nothing else ties the two together."""
    comparable = [
        id_ == state.objects[address].id
        for address, id_ in updated.items()
        if id_ and address in state.objects and address not in created
    ]
    return bool(comparable) and not any(comparable) and not _holds_any(state, run)


def _holds_any(state: State, run: Run) -> bool:
    """Whether the state has any object with a generated id that the run saw. The rest may have been replaced since."""
    seen = {*run.refreshed.values(), *(step.id for _, step in run.steps())}
    return any(item.id in seen and looks_generated(item.id) for item in state.objects.values())


def check_retry(run: Run, plan: Plan) -> None:
    """Refuse a run that did not apply the plan, unless it printed a plan of its own and can be a later retry."""
    if run.plan is None:
        raise TfmendError(run.source, f"it is not the log of applying {plan.source}", _SAME_RUN)
    for address, operations in run.operations.items():
        change = plan.changes.get(address)
        made_id = next((step.id for step in operations if step.verb is Verb.CREATE), None)
        had_id = run.refreshed.get(address)
        if change and made_id and made_id == change.before_id != had_id and (had_id or change.action not in REPLACING):
            raise TfmendError(run.source, f"it is from a run before {plan.source} was made", _SAME_RUN)


def check_lineage(plan: Plan, state: State, applies: Sequence[Apply]) -> None:
    """Refuse a state other than the one that the plan was made from, or a later version of it."""
    if plan.lineage and state.lineage and plan.lineage != state.lineage:
        problem = f"it has another lineage than the state that {plan.source} was made from"
        raise ForeignError(state.source, problem, _SAME_RUN)
    if plan.lists_no_ops and (plan.serial is None or state.serial is None):
        _refuse_if_unrelated(state, plan, applies)


def check_state(state: State, applies: Sequence[Apply], is_live: bool) -> None:
    """Refuse a state that is older than the applies, or of another lineage.

    `is_live` means that the state was read from the backend, and is not a copy that may be old.
    """
    fresh = "Pass the state as it is now: `terraform state pull | tfmend analyze --state - ...`."
    all_saved = all(map(_wrote_at_once, applies))
    for apply in applies:
        plan, run = apply
        check_lineage(plan, state, applies)
        if is_from_later(apply, state):
            problem = f"it is older (serial {state.serial}) than {plan.source} (serial {plan.serial})"
            raise TfmendError(state.source, problem, fresh)
        if run and all_saved and predates(state, plan, run, counts_updates=not is_live):
            raise TfmendError(state.source, f"it is older than the run in {run.source}, whose changes it lacks", fresh)


def is_from_later(apply: Apply, state: State) -> bool:
    """Whether the apply was planned at a higher serial than the state has, as when a backup has been restored."""
    return state.serial is not None and apply.plan.serial is not None and apply.plan.serial > state.serial


def is_undone(apply: Apply, state: State) -> bool:
    """Whether the apply saved work that the state no longer has. The real objects may still have it."""
    plan, run = apply
    return run is not None and _wrote_at_once(apply) and predates(state, plan, run)


def _wrote_at_once(apply: Apply) -> bool:
    """Whether the apply wrote its state to the backend itself, and left no errored.tfstate to push."""
    return apply.is_saved and not (apply.run and apply.run.state_write_failed)


def predates(state: State, plan: Plan, run: Run, counts_updates: bool = True) -> bool:
    """Whether the state is from before the run: the run finished work, and the state shows none of it.

    An update is a weaker sign than a new object, since one that repairs drift can leave the state just as it was.
    `counts_updates` says whether to trust that sign.
    """
    finished = [(address, step) for address, step in run.steps() if step.finished]
    renewed = [
        (change.before_id, state.objects.get(address))
        for address, step in finished
        if step.verb is Verb.CREATE
        and (change := plan.changes.get(address))
        and step.id not in (None, change.before_id)
        # An object that a refresh found gone may be created again with the very same values, and then the serial stays.
        and not (address in state.objects and state.objects[address].id == step.id)
    ]
    if plan.serial is not None and state.serial is not None:
        has_updated = counts_updates and Verb.UPDATE in {step.verb for _, step in finished}
        return state.serial == plan.serial and bool(renewed or has_updated)
    return run.ending is Ending.COMPLETE and {now is not None and now.id == old for old, now in renewed} == {True}


def _refuse_if_unrelated(state: State, plan: Plan, applies: Sequence[Apply]) -> None:
    """Refuse a state that has none of the objects that the plan keeps. This is for evidence that shows no lineage."""
    renewed = {
        address
        for applied_plan, _ in applies
        for address, change in applied_plan.changes.items()
        if change.imports or change.action not in (Action.NO_OP, Action.UPDATE)
    }
    kept = [
        (change.before_id, state.objects.get(address) or state.objects.get(change.moved_from or address))
        for address, change in plan.changes.items()
        if change.action in (Action.NO_OP, Action.UPDATE) and change.reason is Reason.OTHER and address not in renewed
    ]
    if kept and not any(now and (old is None or now.id == old) for old, now in kept):
        raise ForeignError(state.source, f"it holds none of the objects that {plan.source} keeps", _SAME_RUN)


def check_next_plan(next_plan: Plan, state: State | None) -> None:
    """Refuse a --next-plan that is not a plain plan, or was not made from this state."""
    again = "Make a plain plan now, with no -replace, -target or other mode, and pass that with --next-plan."
    if next_plan.coverage is not Coverage.WHOLE:
        problem = "it is a targeted, -destroy or -refresh-only plan, which does not show what a plain plan will do"
        raise TfmendError(next_plan.source, problem, again)
    if any(change.reason is Reason.REQUESTED for change in next_plan.changes.values()):
        raise TfmendError(next_plan.source, "it was made with -replace, so it is not a plain plan", again)
    if state is None:
        return
    if next_plan.lineage and state.lineage and next_plan.lineage != state.lineage:
        raise TfmendError(next_plan.source, f"it has another lineage than {state.source}", again)
    older = next_plan.serial is not None and state.serial is not None and next_plan.serial < state.serial
    ids_differ = any(
        change.before_id and address in state.objects and state.objects[address].id != change.before_id
        for address, change in next_plan.changes.items()
    )
    if older or ids_differ:
        raise TfmendError(next_plan.source, f"it was not made from the state in {state.source}", again)


# Choosing one unit of a log.


def runs_of(log: Log, unit: str | None, plan: Plan | None, state: State | None) -> list[Run]:
    """The runs of one unit of a log: the one that --unit names, or else the only one that fits the plan or state."""
    names = list(log.units)
    if unit is not None and names != [""]:
        matching = [name for name in names if f"/{name}".endswith("/" + unit.removeprefix("./").strip("/"))]
        matching = [unit] if unit in names else matching
        problem = f"it has no single unit named {unit}"
    else:
        matching = names if len(names) == 1 else [name for name in names if _matches(log.units[name], plan, state)]
        problem = "it holds several units, and the evidence does not single one out"
    if len(matching) != 1:
        raise TfmendError(log.name, problem, f"Pass --unit with one of: {some_of(names, 20)}.")
    return log.units[matching[0]]


def _matches(runs: list[Run], plan: Plan | None, state: State | None) -> bool:
    """Whether the runs of a unit fit the plan, or with no plan, whether they updated objects that the state has."""
    if plan:
        return any((run.operations or run.plan) and fits(plan, run) for run in runs)
    updated = [
        (address, step.id)
        for run in runs
        for address, steps in run.operations.items()
        for step in steps
        if step.verb is Verb.UPDATE
    ]
    return (
        state is not None
        and bool(updated)
        and all(address in state.objects and state.objects[address].id == id_ for address, id_ in updated)
    )
