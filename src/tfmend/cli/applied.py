"""tfmend applied"""

from pathlib import Path
from typing import Annotated

import typer

from tfmend.cli import options


def applied(
    saved_plan: Annotated[str, typer.Argument(metavar="PLAN", help="The plan that was applied.")],
    engine: options.EngineName = None,
) -> None:
    """Record that a plan was applied to the end without tfmend.

    An instance whose id never changes leaves no trace in state, so without this it could be proposed again. Run it in
    the root module's folder, and only after the apply has succeeded.

    Example: terraform apply recovery.tfplan && tfmend applied recovery.tfplan
    """
    from tfmend.cli.running import tell
    from tfmend.engine import Engine
    from tfmend.errors import TfmendError
    from tfmend.evidence.bundle import Settlement
    from tfmend.evidence.plan.model import CREATING, Coverage
    from tfmend.recovery.verification import why_not_applied
    from tfmend.sources.folder import Folder
    from tfmend.sources.runs import plan_file
    from tfmend.sources.states import live_state
    from tfmend.sources.store import Store
    from tfmend.text import plural
    from tfmend.workflows.place import program

    plan = plan_file(saved_plan)
    if plan.coverage is not Coverage.WHOLE:
        problem = "it is targeted, and a targeted apply can skip changes that its plan holds"
        raise TfmendError(plan.source, problem, "Pass that apply's output with --log instead.")
    folder = Folder(Path())
    workspace = plan.workspace or folder.selected_workspace()
    runner = Engine(program(engine, plan.engine, folder.uses_terragrunt), folder.path, {"TF_WORKSPACE": workspace})
    if contradiction := why_not_applied(plan, live_state(folder, workspace, runner)):
        raise TfmendError(plan.source, f"it has not been applied to the end: {contradiction}", "Run `tfmend analyze`.")
    made = [address for address, change in plan.changes.items() if change.action in CREATING]
    store = Store(folder.path, workspace)
    with store.held():
        store.settle(made, Settlement.REPLACED, plan)
    tell(f"Recorded {plural(len(made), 'new object')} in {store.path}.")
