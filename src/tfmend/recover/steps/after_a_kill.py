"""The first step of `resume` and of the wizard: clearing what a killed run has left, before anything is planned.

A killed run leaves the state's lock held, and objects that the state lacks. Looking for those objects needs no lock, so
tfmend looks first and then asks about both. With nobody to ask, it stops and prints --unlock ID and --adopt CODE, and
the next run, with those flags, goes on.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tfmend.errors import ExplainedStopError
from tfmend.failures.kinds import Leftover, Situation
from tfmend.failures.orphans import log_explains_a_lock, log_just_stops, unlogged_creates
from tfmend.incident.load import Incident
from tfmend.read.address import Address
from tfmend.read.log.run import Run
from tfmend.recover.adoption.results import Conclusion, Result, adoption_code
from tfmend.recover.adoption.search import search
from tfmend.recover.hidden_plan import with_variables
from tfmend.recover.planning.blockers import blocker_of
from tfmend.recover.planning.choices import Blocker
from tfmend.recover.planning.operations import MakePlan, PushState
from tfmend.recover.planning.variables import approved_plan
from tfmend.recover.steps.job import Job, Outcome
from tfmend.recover.steps.lock import lock_in, probe_the_lock, release
from tfmend.recover.steps.plan import failures_of
from tfmend.recover.steps.push import push_unsaved_state
from tfmend.recover.workspace import Workspace
from tfmend.report import after_a_kill as words
from tfmend.report.leftovers import describe
from tfmend.report.lines import paragraph
from tfmend.runs.approved import Approved


class Cleared(NamedTuple):
    """What the rest of the pass works with."""

    workspace: Workspace
    job: Job
    live: Incident


def clear_what_a_kill_left(workspace: Workspace, job: Job, live: Incident) -> Cleared:
    """Release the lock, and put into the job the imports that its plan is to hold. Stops without a yes."""
    choices = job.choices
    has_flags = bool(choices.unlock or choices.adopt)
    blockers = {blocker_of(leftover) for leftover in live.findings.leftovers} & {Blocker.STATE, Blocker.ORPHANS}
    if not (has_flags or blockers or job.has_met_a_lock or lock_in(live) or log_just_stops(live.evidence)):
        return Cleared(workspace, job, live)
    live, lock = _wait_for_the_lock(workspace, job, live)
    job = replace(job, choices=replace(choices, handled=choices.handled | {Blocker.LOCK}))
    was_locked = lock is not None
    if live.evidence.stale_backend:
        # No plan is right until the unsaved state is pushed, so here the lock has to go before the search.
        _get_a_yes(workspace, job, live, lock, [])
        _release(workspace, live, lock)
        lock = None
        live = push_unsaved_state(workspace, job, PushState(Leftover(Situation.STATE_AHEAD), ""), Outcome(live)).live
    # The flags say that the run was killed, so the search must go by that. They are believed only once they fit.
    as_if_killed = _as_killed(workspace, live) if has_flags or was_locked else (workspace, live)
    conclusions = _search(*as_if_killed, job)
    adopted = _get_a_yes(workspace, job, live, lock, conclusions)
    _release(workspace, live, lock)
    if was_locked or any(conclusion.needs_a_yes for conclusion in adopted) or (has_flags and _is_untouched(live)):
        workspace, live = as_if_killed[0], as_if_killed[1].with_lock_answer(Run("the engine"))
        if _lost_state(live):  # the search has stood in for it, as it does after a kill
            job = replace(job, choices=replace(job.choices, handled=job.choices.handled | {Blocker.STATE}))
    workspace.say(words.adopting(adopted))
    job = replace(
        job,
        choices=replace(job.choices, handled=job.choices.handled | {Blocker.ORPHANS}),
        imports=tuple(conclusion.to_import for conclusion in adopted if conclusion.to_import),
        looked_for=None if Blocker.ORPHANS in choices.handled else {item.address for item in conclusions},
        takes_a_fresh_plan=job.takes_a_fresh_plan and not (has_flags or was_locked),
    )
    return Cleared(workspace, job, live)


def keep_timed_out_objects(workspace: Workspace, job: Job, live: Incident) -> Incident:
    """Untaint the objects of failed creates that --exclude names. About one that only timed out, a person is asked."""
    choices, timed_out = job.choices, live.findings.timed_out

    def is_kept(address: Address) -> bool:
        is_open = address in timed_out and not (choices.allows(address) or address in choices.include)
        return address in choices.exclude or (is_open and job.prompter.confirms(words.keep_question(address)))

    failed = (left.address for left in live.findings.leftovers if left.situation is Situation.CREATE_FAILED)
    kept = list(filter(is_kept, (*timed_out, *filter(None, failed))))
    for address in kept:
        workspace.engine.capture(*live.place.engine("untaint", str(address))[1:])
    workspace.say(words.kept(kept))
    return workspace.read_after_writing(live) if kept else live


def _wait_for_the_lock(workspace: Workspace, job: Job, live: Incident) -> tuple[Incident, Leftover | None]:
    """Ask for the lock until it is free, --unlock names it, or --retry is spent. Returns any lock that is held."""
    has_waited = False
    while True:
        answer = probe_the_lock(workspace, live, job.choices.plan_arguments)
        lock = lock_in(live.with_lock_answer(answer))
        if lock is None or lock.handle == job.choices.unlock or job.retries.made >= job.retries.most:
            break
        workspace.say(words.waiting_for(lock))
        if not job.retries.wait_after(failures_of(answer), workspace.say):
            break
        has_waited = True
    if has_waited or job.has_met_a_lock:  # the lock's holder may have written the state meanwhile
        live = workspace.read()
    return live.with_lock_answer(answer), lock


def _as_killed(workspace: Workspace, live: Incident) -> tuple[Workspace, Incident]:
    """The workspace and the incident as they are once a person has said that the run was killed."""
    state, lock_answer = live.timeline.state, live.evidence.lock_answer or Run("the engine")
    workspace = replace(workspace, selection=replace(workspace.selection, killed_at=state.serial or 0))
    return workspace, workspace.read(live.evidence.stale_backend or state).with_lock_answer(lock_answer)


def _lost_state(live: Incident) -> list[Leftover]:
    """The leftover of a run that could not save its state, if that state is not here and nothing else is amiss."""
    unsaved = [leftover for leftover in live.findings.leftovers if blocker_of(leftover) is Blocker.STATE]
    return unsaved if all(leftover.situation is Situation.STATE_NOT_FOUND for leftover in unsaved) else []


def _is_untouched(live: Incident) -> bool:
    """Whether the state still has the serial of the approved plan, so that nobody can have undone that plan since."""
    return any(plan.serial == (live.timeline.state.serial or 0) for plan in Approved(live.timeline).plans[:1])


def _search(workspace: Workspace, live: Incident, job: Job) -> list[Conclusion]:
    """Look for the objects that the state may lack."""
    shown = [
        leftover
        for leftover in live.findings.leftovers
        if blocker_of(leftover) is Blocker.ORPHANS or leftover.situation is Situation.MAY_HAVE_BEGUN
    ]
    if job.choices.unlock and not log_explains_a_lock(live.evidence):  # somebody may have released that lock by hand
        logged = {orphan.address for orphan in shown}
        shown += [item for item in unlogged_creates(live.evidence, trusts_the_log=False) if item.address not in logged]
    # A killed run's log may lack its last lines, so the creates that it does not show are looked for too.
    named = {orphan.address for orphan in shown}
    unlogged = unlogged_creates(live.evidence, trusts_the_log=True) if log_just_stops(live.evidence) else ()
    orphans = [*shown, *(orphan for orphan in unlogged if orphan.address not in named)]
    operations = live.report(job.choices).recovery.operations if orphans else ()
    plan = next((operation for operation in operations if isinstance(operation, MakePlan)), None)
    if plan is None or live.evidence.stale_backend:
        return [Conclusion(orphan.address, Result.COULD_NOT_LOOK) for orphan in shown if orphan.address]
    engine, scratch = workspace.engine, workspace.writer.scratch
    flags = with_variables(engine, scratch, live, plan.arguments, approved_plan(live.evidence))
    conclusions = search(workspace, live, orphans, flags)
    # That such a create began is only a guess. If tfmend cannot look for its object, it says so and goes on.
    unchecked = [item for item in conclusions if item.result is Result.COULD_NOT_LOOK and item.address not in named]
    workspace.say(words.not_in_the_log([item.address for item in unchecked]))
    return [item for item in conclusions if item not in unchecked]


def _get_a_yes(
    workspace: Workspace, job: Job, live: Incident, lock: Leftover | None, conclusions: Sequence[Conclusion]
) -> list[Conclusion]:
    """The objects to import. Stops the recovery unless the lock and each object in question have a flag or a yes.

    `--handled orphans` without --adopt says that the objects in question are not to be imported, but created.
    """
    choices, prompter, code = job.choices, job.prompter, adoption_code(conclusions)
    is_handled, stops = Blocker.ORPHANS in choices.handled, [item for item in conclusions if item.stops_the_recovery]
    declines = is_handled and not choices.adopt
    may_unlock = lock is None or (lock.handle is not None and lock.handle == choices.unlock)
    may_adopt, may_create = not code or code == choices.adopt or declines, not stops or is_handled
    if not (may_unlock and may_adopt and may_create):
        workspace.say(paragraph(describe(leftover)) for leftover in _lost_state(live))
        workspace.say(words.what_was_found(lock, conclusions))
        count = sum(item.needs_a_yes for item in conclusions)
        if not (
            (may_unlock or (lock and lock.handle and prompter.confirms(words.UNLOCK_QUESTION)))
            and (may_adopt or prompter.confirms(words.adopt_question(count)))
            and (may_create or prompter.confirms(words.create_question(len(stops))))
        ):
            workspace.say(words.how_to_go_on(live.place, choices, lock, code, bool(stops), not prompter.is_a_person))
            raise ExplainedStopError
    declined = [item for item in conclusions if declines and item.needs_a_yes]
    workspace.say(words.not_adopted([item.address for item in (*stops, *declined)]))
    return [item for item in conclusions if item.to_import and item not in declined]


def _release(workspace: Workspace, live: Incident, lock: Leftover | None) -> None:
    if lock and lock.handle:
        release(workspace, live, lock.handle)
