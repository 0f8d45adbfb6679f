"""Making the plan that pays the debts, and getting it approved as the engine would."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from tfmend.address import Address
from tfmend.cli.guard.arguments import EngineArguments
from tfmend.cli.running import SavedPlan, saved_plan, tell
from tfmend.engine import Engine
from tfmend.errors import TfmendError
from tfmend.evidence.plan.model import Plan
from tfmend.recovery.choices import Shell
from tfmend.recovery.steps import fit_one_command, replace_flags
from tfmend.recovery.verification import dropped, omitted
from tfmend.report.terminal import Line, show
from tfmend.report.verification import objection_lines
from tfmend.text import plural, some_of

MAX_SHOWN = 30


def approved_plan(
    engine: Engine, arguments: EngineArguments, owed: Mapping[Address, str], path: Path, workspace: str
) -> SavedPlan | int:
    """The plan, or the exit code to end with."""
    owed = owed if arguments.can_replace else {}
    for _ in range(2):
        code = _plan(engine, arguments, list(owed), path)
        if code not in (0, 2):
            return code
        saved = saved_plan(engine, path)
        moved = {change.moved_from: new for new, change in saved.plan.changes.items() if change.moved_from in owed}
        if not moved:
            break
        tell(f"Planning again, since -replace needs the new address of {some_of(list(moved))}.")
        owed = {moved.get(address, address): word for address, word in owed.items()}
    if arguments.is_targeted:  # what it leaves out stays in the store
        owed = {address: word for address, word in owed.items() if address in saved.plan.changes}
    refuse_if_lossy("the new plan", saved.plan, owed, "Check each address against the configuration.")
    has_changes = code == 2
    return saved if not has_changes or arguments.is_on("auto-approve") or _ask(arguments, workspace) else 1


def refuse_if_lossy(name: str, plan: Plan, owed: Mapping[Address, str], step: str) -> None:
    if found := [*omitted(plan, owed), *dropped(plan)]:
        show(objection_lines(name, found), stderr=True)
        problem = "it would lose a replacement, so nothing was applied"
        raise TfmendError(name, problem, f"{step} To drop a debt, pass --forgive ADDRESS.")


def _plan(engine: Engine, arguments: EngineArguments, addresses: Sequence[Address], path: Path) -> int:
    """The code of -detailed-exitcode."""
    flags = replace_flags(addresses)
    if not fit_one_command(flags, Shell.POWERSHELL if sys.platform == "win32" else Shell.SH):
        step = "Run `tfmend ci --taint`, which writes them into the state, then apply again."
        raise TfmendError(plural(len(flags), "owed replacement"), "they do not fit on one command line", step)
    if flags:
        tell(f"Adding {plural(len(flags), 'replacement')} to this plan:")
        shown = flags if len(flags) <= MAX_SHOWN else (*flags[:MAX_SHOWN], "...")
        show((Line(each, "cyan", "  ") for each in shown), stderr=True)
    races = (flags or "replace" in arguments.values) and engine.version().has_replace_race
    serial = ["-parallelism=1"] if races else []
    code, interrupted = engine.plan([*arguments.plan, *flags, *serial, "-detailed-exitcode"], path)
    return 1 if interrupted and code in (0, 2) else code


def _ask(arguments: EngineArguments, workspace: str) -> bool:
    if arguments.is_on("json") or ("input" in arguments.values and not arguments.is_on("input")):
        problem = "it cannot ask for approval with -json or -input=false"
        raise TfmendError("apply", problem, "Pass -auto-approve, or a saved plan.")
    wish = "really want to destroy all resources" if arguments.is_on("destroy") else "want to perform these actions"
    where = "" if workspace == "default" else f' in workspace "{workspace}"'
    answer = ""
    with suppress(EOFError, KeyboardInterrupt):
        answer = input(
            f"\nDo you {wish}{where}?\n  Only 'yes' will be accepted to approve.\n\n  Enter a value: "
        ).strip()
    print("" if answer == "yes" else "\nApply cancelled.")
    return answer == "yes"
