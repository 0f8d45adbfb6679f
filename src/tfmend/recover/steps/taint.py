"""The taint step: tainting the instances whose replacement was lost, so that any plain plan replaces them."""

from collections.abc import Sequence
from dataclasses import replace

from tfmend.core.verdicts import Verdict
from tfmend.errors import StoppedError
from tfmend.incident.load import Incident
from tfmend.read.address import Address
from tfmend.recover.hidden_plan import plain_plan
from tfmend.recover.planning.blockers import Activity
from tfmend.recover.planning.operations import Taint
from tfmend.recover.planning.side_effects import protected, skipping_provisioners_if_tainted
from tfmend.recover.planning.still_lost import Need, may_replace_unasked
from tfmend.recover.records import record_work
from tfmend.recover.steps.job import Job, Outcome, stop_if_blocked
from tfmend.recover.steps.note import keep_note_true
from tfmend.recover.steps.plan import still_to_replace
from tfmend.recover.workspace import Workspace
from tfmend.report import messages
from tfmend.runs.evidence import RecordedAs


def taint(workspace: Workspace, job: Job, operation: Taint, so_far: Outcome) -> Outcome:
    """Taint the operation's instances that still need it. With nobody to ask, each loss must be proven."""
    live, included = so_far.live, job.choices.include
    waiting = live.findings.waiting_for_updates(Verdict.LOST).difference(included)
    needs = still_to_replace(operation.addresses, live, job)
    due = [address for address, need in needs.items() if need is Need.DUE and address not in waiting]
    if not due:
        return so_far
    stop_if_blocked(live, Activity.TAINT, job.choices)
    unproven = set(due) - may_replace_unasked(live.findings, live.timeline, included)
    if unproven and not job.prompter.is_a_person:
        raise StoppedError(*messages.no_record_to_taint_by(sorted(unproven, key=Address.sort_key)))
    job.prompter.ask(operation, live)
    at_risk = {lost.address for lost in live.findings.having(Verdict.AT_RISK)}.difference(included)
    # The certain losses go first. The others need a plan, and a cancelled job may be killed before that ends.
    live = _taint(workspace, live, [address for address in due if address not in at_risk])
    if due_if_triggered := [address for address in due if address in at_risk]:
        live = _taint_if_the_trigger_changed(workspace, job, live, due_if_triggered)
    return replace(so_far, live=keep_note_true(workspace, live))


def _taint_if_the_trigger_changed(workspace: Workspace, job: Job, live: Incident, at_risk: list[Address]) -> Incident:
    """Taint only the instances whose trigger has really changed, by a new plan. A taint would outlast a rollback."""
    plan = plain_plan(workspace, live, job.choices.plan_arguments)
    findings = live.with_next_plan(plan).findings
    confirmed = {lost.address for lost in findings.unfinished_replacements if not lost.trigger_may_be_unchanged}
    confirmed -= findings.waiting_for_updates(Verdict.LOST, Verdict.AT_RISK)
    workspace.say(
        messages.left_untainted([address for address in at_risk if address not in confirmed], plan is not None)
    )
    return _taint(workspace, live, [address for address in at_risk if address in confirmed]).with_next_plan(plan)


def _taint(workspace: Workspace, live: Incident, addresses: Sequence[Address]) -> Incident:
    """Run `taint` on each instance, unless it has prevent_destroy or a destroy-time provisioner that taint skips."""
    if not addresses:
        return live
    with_prevent_destroy, with_provisioners = (
        protected(addresses, live.evidence),
        skipping_provisioners_if_tainted(addresses, live.evidence),
    )
    workspace.say(messages.before_taint(with_prevent_destroy, with_provisioners))
    skipped, tainted = {*with_prevent_destroy, *with_provisioners}, list[Address]()
    try:
        for address in (address for address in addresses if address not in skipped):
            workspace.engine.capture(*live.place.engine("taint", *workspace.state_flag, str(address))[1:])
            tainted.append(address)
    finally:
        record_work(workspace.writer, tainted, RecordedAs.TAINTED, live)
        workspace.say(messages.tainted(tainted))
    return workspace.read_after_writing(live)
