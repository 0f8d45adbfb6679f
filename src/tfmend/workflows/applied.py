"""Recording a plan that was applied without tfmend."""

from pathlib import Path

from tfmend.address import Address
from tfmend.engine.commands import Engine
from tfmend.errors import TfmendError
from tfmend.evidence.engines import TOFU
from tfmend.evidence.formats import RECOVERY_PLAN
from tfmend.evidence.plan.model import CREATING, REMOVING, REPLACING, Action, Coverage, Plan
from tfmend.evidence.state import State
from tfmend.sources.folder import Folder
from tfmend.sources.saved_plan import saved_plan
from tfmend.sources.selection import Selection
from tfmend.sources.states import live_state
from tfmend.sources.store import Store
from tfmend.sources.store_writer import writing
from tfmend.timeline.identity import Sameness, compare, generated_at, version_at
from tfmend.timeline.progress import update_in
from tfmend.timeline.records import ReceiptKind
from tfmend.workflows.place import opener, program


def record_applied(name: str, engine: str | None) -> tuple[int, Path]:
    """How many new objects were recorded, and where."""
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
        writer.settle(made, ReceiptKind.REPLACED, state, plan.config, plan)
    if Path(name).name == RECOVERY_PLAN:  # it holds the state and the variables, and is of no more use
        Path(name).unlink()
    return len(made), store.root


def _contradiction(plan: Plan, state: State) -> str | None:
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
    if left := [each for each, keys in plan.deposed.items() if not keys.isdisjoint(state.deposed.get(each, ()))]:
        return f"the deposed object of {left[0]} is still there"
    # OpenTofu leaves the serial alone when a replacement gives back the very same state.
    invisible = plan.engine.name == TOFU and {action for action, _ in plan.outline().values()} == {Action.REPLACE}
    if plan.serial is not None and plan.serial == state.serial and plan.outline() and not invisible:
        return "the state has not changed since it was made"
    return None


def _is_still_there(address: Address, plan: Plan, state: State) -> bool:
    prior = plan.prior()
    old, new = version_at(prior, address) if prior else None, version_at(state, address)
    return bool(old and new and compare(old, new, generated_at(state, address, plan.config)) is Sameness.SAME)
