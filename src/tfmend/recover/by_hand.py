"""The two commands for a user who plans and applies the recovery by hand.

`tfmend verify` checks the new plan before the apply, and `tfmend applied` records it afterwards.
"""

from pathlib import Path
from typing import NamedTuple

from tfmend.errors import TfmendError
from tfmend.incident.command_line import opener, program
from tfmend.incident.load import Incident, load
from tfmend.incident.runs import Scope
from tfmend.read.address import Address
from tfmend.read.engines import TOFU
from tfmend.read.formats import RECOVERY_PLAN
from tfmend.read.plan.plan import CREATING, REMOVING, REPLACING, Action, Coverage, Plan
from tfmend.read.state import State
from tfmend.recover.approval.verify import Verification, verify
from tfmend.recover.planning.choices import Choices
from tfmend.report.remarks import sentences
from tfmend.runs.evidence import RecordedAs
from tfmend.runs.identity import Sameness, compare, generated_at, version_at
from tfmend.runs.progress import update_in
from tfmend.system.engine import Engine
from tfmend.system.root.folder import Folder
from tfmend.system.root.saved_plan import saved_plan
from tfmend.system.root.selection import Selection
from tfmend.system.root.states import live_state
from tfmend.system.store import Store
from tfmend.system.store_writer import writing


class Verified(NamedTuple):
    incident: Incident
    result: Verification


def verify_plan(
    name: str, selection: Selection, choices: Choices, strict: bool, new_variables: bool, live: bool
) -> Verified:
    """Check the saved plan `name`. Raises an error instead of passing it, if the evidence cannot show what was lost."""
    plan = saved_plan(name, opener(selection)).plan
    incident = load(selection, Scope.LIVE if live else Scope.USUAL, plan)
    findings = incident.findings
    result = verify(plan, incident.evidence, findings, choices, strict, new_variables)
    has_unfinished_work = (
        findings.unfinished_replacements
        or findings.unfinished_actions
        or findings.unfinished_updates
        or choices.include
    )
    if not result.problems and findings.unchecked and not has_unfinished_work:
        problem = "the evidence does not show what must be replaced"
        raise TfmendError(plan.source, problem, " ".join(sentences(findings.unchecked)))
    return Verified(incident, result)


def record_applied(name: str, engine: str | None) -> tuple[int, Path]:
    """Record the objects that a plan created, if the state agrees that it was applied. Returns how many, and where.

    Without this record, a replaced object that keeps its id would still look lost.
    """
    plan = saved_plan(name, opener(Selection(engine=engine))).plan
    if plan.coverage is not Coverage.WHOLE:
        problem = "it is targeted, and a targeted apply can skip changes that its plan holds"
        raise TfmendError(plan.source, problem, "Pass that apply's output with --log instead.")
    folder = Folder(Path())
    workspace = plan.workspace or folder.selected_workspace()
    runner = Engine(program(engine, plan.engine, folder.uses_terragrunt), folder.path, {"TF_WORKSPACE": workspace})
    state = live_state(folder, workspace, runner)
    if contradiction := _contradiction(plan, state):
        raise TfmendError(plan.source, f"it has not been applied to the end: {contradiction}", "Run `tfmend analyze`.")
    made = [address for address, change in plan.changes.items() if change.action in CREATING]
    store = Store(folder.path, workspace)
    with writing(store) as writer:
        writer.record_work(made, RecordedAs.REPLACED, state, plan.config, plan)
    if Path(name).name == RECOVERY_PLAN:  # the file can hold secrets, and is of no more use
        Path(name).unlink()
    return len(made), store.root


def _contradiction(plan: Plan, state: State) -> str | None:
    """What in the state shows that the plan was not applied to the end. None if nothing does."""
    if plan.lineage and state.lineage != plan.lineage:
        return "the state has another lineage"
    for address, change in plan.changes.items():
        item = state.objects.get(address)
        if change.action in CREATING and (item is None or item.tainted):
            return f"{address} is missing or tainted"
        if change.action in REPLACING and _is_still_there(address, plan, state):
            return f"{address} is still the old object"
        if item and change.action is Action.UPDATE and update_in(state.attributes(item), change) is False:
            return f"{address} still has its old values"
        if item and change.action in REMOVING and item.id == change.before_id:
            return f"{address} is still there"
    if left := [
        address for address, keys in plan.deposed.items() if not keys.isdisjoint(state.deposed.get(address, ()))
    ]:
        return f"the deposed object of {left[0]} is still there"
    # OpenTofu leaves the serial alone when a replacement gives back the very same state.
    invisible = plan.engine.name == TOFU and {action for action, _ in plan.outline().values()} == {Action.REPLACE}
    if plan.serial is not None and plan.serial == state.serial and plan.outline() and not invisible:
        return "the state has not changed since it was made"
    return None


def _is_still_there(address: Address, plan: Plan, state: State) -> bool:
    """Whether the state still has the very object that the plan was to replace."""
    prior = plan.prior()
    old, new = version_at(prior, address) if prior else None, version_at(state, address)
    return bool(old and new and compare(old, new, generated_at(state, address, plan.config)) is Sameness.SAME)
