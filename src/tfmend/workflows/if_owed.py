"""One line of a recovery script: an engine's command, run only as far as it is still needed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from tfmend.address import Address, parse_action, parse_address
from tfmend.errors import NOTHING_OWED, UsageError
from tfmend.evidence.invocations import Callee
from tfmend.recovery.actions import invoking
from tfmend.recovery.choices import Choices, flag_name, variable_flags
from tfmend.recovery.operations import Invoke, MakePlan, Taint
from tfmend.report import messages
from tfmend.report.lines import Line
from tfmend.report.text import diagnosis
from tfmend.sources.runs import Scope
from tfmend.sources.saved_plan import saved_plan
from tfmend.sources.selection import Selection
from tfmend.sources.store_writer import writing
from tfmend.verdicts.rules import Verdict
from tfmend.workflows.bookkeeping import close_if_settled
from tfmend.workflows.executor import Executor, Say
from tfmend.workflows.incident import load
from tfmend.workflows.invoke import invoke


def run_if_owed(argv: Sequence[str], selection: Selection, choices: Choices, as_of: int | None, say: Say) -> int:
    """The engine's exit code, or NOTHING_OWED when there is nothing left to plan or apply."""
    if len(argv) < 3:
        raise _not_an_operation()
    words = list(argv[3:] if tuple(argv[1:3]) == ("run", "--") else argv[1:])
    given = variable_flags(words)
    selection = replace(
        selection, engine=argv[0], state=None, variables=selection.variables or given, plan_variables=given
    )
    live = load(selection, Scope.LIVE)
    with writing(live.store) as writer:
        executor = Executor(live.engine, writer, selection, Scope.LIVE, say, as_of, live)
        match words:
            case ["state", "push", _]:
                acted = executor.push_state(choices)
            case ["taint", address]:
                acted = bool(executor.taint(Taint((_address(address),)), choices))
            case ["plan", *flags, out] if flag_name(out) == "out":
                return _plan(executor, flags, Path(out.partition("=")[2]), choices)
            case ["apply", action, *flags] if flag_name(action) == "invoke":
                return _invoke(executor, action.partition("=")[2], flags, choices)
            case ["apply", *flags, plan]:
                return _apply(executor, flags, Path(plan), choices)
            case _:
                raise _not_an_operation()
    say(() if acted else messages.nothing_to_do())
    return 0


def _plan(executor: Executor, flags: Sequence[str], out: Path, choices: Choices) -> int:
    addresses = tuple(_address(flag.partition("=")[2]) for flag in flags if flag.startswith("-replace="))
    if not _is_anything_owed(executor, addresses, choices):
        return NOTHING_OWED
    others = tuple(flag for flag in flags if not flag.startswith("-replace="))
    ended, saved = executor.plan_recovery(MakePlan(addresses, others), choices, executor.engine.folder / out)
    return 0 if saved else ended.code or 1


def _apply(executor: Executor, flags: Sequence[str], plan: Path, choices: Choices) -> int:
    if not _is_anything_owed(executor, (), choices):
        return NOTHING_OWED
    applied = executor.apply_recovery(saved_plan(executor.engine.folder / plan, executor.engine), flags, choices)
    code = applied.code or int(applied.interrupted and not applied.is_settled)
    if applied.is_settled and not code:
        executor.say(messages.nothing_owed())
    elif applied.incident and (code or not applied.incident.findings.to_invoke):  # those come next
        executor.say([Line(), *diagnosis(applied.incident.report(), causes=code != 0)])
    return code


def _invoke(executor: Executor, action: str, flags: Sequence[str], choices: Choices) -> int:
    callers = [_address(each.partition("=")[2]) for each in flags if each.startswith("-target=")]
    others = tuple(each for each in flags if not each.startswith("-target="))
    code = invoke(executor, Invoke(Callee(_address(action, parse_action), *callers[:1]), others), choices)
    if code is None:
        executor.say(messages.nothing_to_do())
    elif code == 0 and close_if_settled(executor.writer, executor.live):
        executor.say(messages.nothing_owed())
    return code or 0


def _is_anything_owed(executor: Executor, addresses: Sequence[Address], choices: Choices) -> bool:
    """A command that names no address is for whatever the evidence and the user say is owed."""
    owed = executor.live.findings.having(Verdict.LOST, Verdict.AT_RISK, Verdict.PENDING)
    every = (each for each in (*(each.address for each in owed), *choices.include) if each not in choices.exclude)
    if executor.unpaid(addresses or every, choices) or any(invoking(executor.live.findings, choices)):
        return True
    executor.say(messages.nothing_to_do())
    return False


def _address(text: str, parse: Callable[[str], Address] = parse_address) -> Address:
    try:
        return parse(text)
    except ValueError:
        raise UsageError(f"{text} is not the address of an instance.") from None


def _not_an_operation() -> UsageError:
    return UsageError("After --, give a command as `tfmend commands` prints it: state push, taint, plan or apply.")
