"""`tfmend if-owed`, which runs one line of a recovery script, as far as the live state still needs it.

A script from `tfmend commands` wraps each engine command in this, so that it is safe to run late or twice.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tfmend.errors import NOTHING_TO_DO, UsageError
from tfmend.failures.kinds import Leftover, Situation
from tfmend.incident.load import load_live
from tfmend.read.actions import ActionCall
from tfmend.read.address import Address, parse_action, parse_address
from tfmend.recover.loop import recover
from tfmend.recover.planning.choices import Choices, flag_name, variable_flags
from tfmend.recover.planning.operations import ApplyPlan, Invoke, MakePlan, Operation, PushState, Taint
from tfmend.recover.records import follow
from tfmend.recover.steps.job import Ending, Job
from tfmend.recover.workspace import Say, opened
from tfmend.report import messages
from tfmend.report.lines import Line
from tfmend.report.text import diagnosis
from tfmend.system.root.selection import Selection


def run_script_line(argv: Sequence[str], selection: Selection, choices: Choices, as_of: int | None, say: Say) -> int:
    """Run the engine command `argv`. Returns its exit code, or NOTHING_TO_DO if nothing is left to plan or apply.

    `as_of` is the serial that the state had when the script was written.
    """
    words = list(argv[3:] if tuple(argv[1:3]) == ("run", "--") else argv[1:])
    (operation, plan), given = _operation(words), variable_flags(words)
    selection = replace(selection, engine=argv[0], variables=selection.variables or given)
    live = load_live(selection, Choices(plan_arguments=given))
    with opened(live, say) as workspace:
        live = workspace.read() if follow(workspace.writer, live) else live
        job = Job(choices, operations=[operation], plan_file=live.engine.folder / plan, as_of=as_of)
        outcome = recover(workspace, job, live)
    if outcome.ending is Ending.NOTHING_LEFT or (outcome.live is live and not (outcome.saved or outcome.ending)):
        say(messages.nothing_to_do())
        return NOTHING_TO_DO if outcome.ending else 0
    code, after = outcome.code or int(outcome.ending is Ending.INTERRUPTED and not outcome.is_all_done), outcome.live
    is_checked = outcome.ending not in (Ending.NOT_CHECKED, Ending.STATE_MOVED)
    if outcome.is_all_done and not code:
        say(messages.nothing_lost())
    elif isinstance(operation, ApplyPlan) and is_checked and (code or not after.findings.to_invoke):
        say([Line(), *diagnosis(after.report(), causes=code != 0)])  # lost actions are the script's next steps
    return code


def _operation(words: Sequence[str]) -> tuple[Operation, str]:
    """The operation that a command stands for, with the plan file that it writes or reads."""
    match words:
        case ["state", "push", file]:
            return PushState(Leftover(Situation.STATE_AHEAD), file), ""
        case ["taint", address]:
            return Taint((_address(address),)), ""
        case ["plan", *flags, out] if flag_name(out) == "out":
            return MakePlan(*_split_off_addresses("-replace=", flags)), out.partition("=")[2]
        case ["apply", action, *flags] if flag_name(action) == "invoke":
            callers, others = _split_off_addresses("-target=", flags)
            return Invoke(ActionCall(_address(action.partition("=")[2], parse_action), *callers[:1]), others), ""
        case ["apply", *flags, plan]:
            return ApplyPlan(tuple(flags)), plan
    raise UsageError("After --, give a command as `tfmend commands` prints it: state push, taint, plan or apply.")


def _split_off_addresses(prefix: str, flags: Sequence[str]) -> tuple[tuple[Address, ...], tuple[str, ...]]:
    """The addresses that the flags with this prefix name, such as "-replace=", and all the other flags."""
    addresses = tuple(_address(flag.removeprefix(prefix)) for flag in flags if flag.startswith(prefix))
    return addresses, tuple(flag for flag in flags if not flag.startswith(prefix))


def _address(text: str, parse: Callable[[str], Address] = parse_address) -> Address:
    try:
        return parse(text)
    except ValueError:
        raise UsageError(f"{text} is not the address of an instance.") from None
