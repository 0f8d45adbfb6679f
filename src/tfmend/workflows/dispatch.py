"""Deciding who runs a plan or an apply: tfmend, Terragrunt through the stand-in, or the engine alone."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from tfmend.address import Address
from tfmend.engine.commands import Engine, installed_engine
from tfmend.errors import TfmendError
from tfmend.evidence.engines import TERRAGRUNT
from tfmend.evidence.wires import CREATED, tripped, wire_of
from tfmend.recovery.choices import Choices
from tfmend.report import messages
from tfmend.report.messages import Obstacle, Unguarded
from tfmend.sources.config import folder_config
from tfmend.sources.files import write_private
from tfmend.sources.folder import Folder
from tfmend.sources.runs import Scope
from tfmend.sources.saved_plan import saved_plan
from tfmend.sources.selection import Selection
from tfmend.sources.states import live_state, state_file
from tfmend.sources.store import Store
from tfmend.sources.store_writer import StoreWriter, writing
from tfmend.sources.terragrunt import unit_of
from tfmend.sources.versions import engine_by_signs
from tfmend.verdicts.findings import Findings, Owed
from tfmend.verdicts.rules import Verdict
from tfmend.workflows.apply import guarded_apply
from tfmend.workflows.apply_arguments import EngineArguments, Subcommand, read_arguments, with_saved_plan_last
from tfmend.workflows.debts import Request, glance, has_anything_open, is_worth_a_glance, proven_debts, recall
from tfmend.workflows.execution import GUARDED, Execution, Say
from tfmend.workflows.finish import Person
from tfmend.workflows.place import named_program
from tfmend.workflows.plan import can_lose, plan_with, watched_plan
from tfmend.workflows.terragrunt import through_terragrunt

_LOCK_POLL_SECONDS = 0.2


def run_command(request: Request, say: Say, person: Person, as_stand_in: bool) -> int:
    """The engine's exit code. Where the engine runs alone, this process becomes it."""
    path = Path(request.chdir or ".")
    if as_stand_in and not path.is_dir():  # the engine has its own words for that
        return Engine(request.program or "", path, by_chdir=True).take_over([request.command, *request.words])
    folder = Folder(path)
    program = named_program(request.program or _usual_program(folder, request))
    if (engine := Engine(program, path)).is_terragrunt:
        return through_terragrunt(engine, request, say)
    if request.command is Subcommand.APPLY and not as_stand_in:
        request = replace(request, words=with_saved_plan_last(request.words))
    engine = replace(engine, by_chdir=request.chdir is not None)
    outcome = _run(engine, folder, request, say, person)
    if isinstance(outcome, int):
        return outcome
    say(messages.unguarded(outcome) if outcome else ())
    return engine.take_over([request.command, *request.words])


def _run(engine: Engine, folder: Folder, request: Request, say: Say, person: Person) -> int | Unguarded | None:
    """The exit code, or why the run cannot be guarded. None if there is nothing for tfmend to add."""
    if (unit := unit_of(folder.path)) is None:
        return Unguarded(Obstacle.NO_UNIT)
    if os.environ.get(GUARDED) == str(unit.resolve()):
        return None
    arguments = read_arguments(request.command, request.words, os.environ)
    outcome = _guard(engine, folder, request, arguments, say, person)
    is_plain_plan = outcome is None and request.command is Subcommand.PLAN
    if is_plain_plan and not _obstacle(folder, arguments) and can_lose(engine, arguments):
        return watched_plan(_with_variables(engine, arguments), arguments, say)
    return outcome


def _guard(
    engine: Engine, folder: Folder, request: Request, arguments: EngineArguments, say: Say, person: Person
) -> int | Unguarded | None:
    """Run an apply, or a plan that has debts to pay, with the store."""
    store, obstacle = Store(folder.unit, folder.selected_workspace()), _obstacle(folder, arguments)
    is_tripped = not obstacle and _meets_a_tripped_wire(engine, folder, arguments)
    if not any((request.include, request.forgive, is_tripped, has_anything_open(store))):
        if request.command is Subcommand.PLAN:
            if not obstacle and is_worth_a_glance(folder, store):
                with suppress(TfmendError, OSError), writing(store) as writer:
                    glance(_execution(engine, arguments, writer, say), request)
            return None
        if obstacle := obstacle or _read_only(store):
            return obstacle
    with _waiting_for(store, arguments.lock_seconds) as writer:
        spooled = not obstacle and _spool_variable_files(arguments, folder, writer)
        execution = _execution(engine, arguments, writer, say)
        execution.choices = Choices(forgive=tuple(request.forgive))
        earlier = recall(execution, request, is_tripped)
        owed: Owed = {**proven_debts(earlier), **dict.fromkeys(request.include)}
        debts = owed if arguments.can_replace or arguments.saved_plan else {}
        arguments.add_replacements(_wires_to_reset(execution, request) if is_tripped else ())
        at_stake = [each for each, verdict in debts.items() if verdict is not Verdict.PENDING]
        outcome: int | Unguarded | None
        if obstacle:
            outcome = obstacle if at_stake or request.command is Subcommand.APPLY else None
        elif request.command is Subcommand.PLAN:
            glance(execution, request)
            outcome = plan_with(execution, debts, arguments) if debts or spooled or request.forgive else None
        else:
            given = _with_spooled_files(request, arguments, execution) if spooled and arguments.saved_plan else request
            outcome = guarded_apply(execution, given, arguments, debts, person, _had_debts(earlier))
    if isinstance(outcome, Unguarded) and any((at_stake, request.forgive, spooled)):
        raise TfmendError(*messages.cannot_guard(outcome, request.command, len(at_stake)))
    return outcome


def _had_debts(earlier: Findings | None) -> bool:
    """Whether a plain plan would have left something out, so that the end of that is worth a line."""
    if earlier is None:
        return False
    return bool(earlier.owed_actions or earlier.to_redo or earlier.to_replace or earlier.having(Verdict.UNKNOWN))


def _meets_a_tripped_wire(engine: Engine, folder: Folder, arguments: EngineArguments) -> bool:
    """It pulls the state only where there are wires. If that fails, the engine's own plan says why."""
    if arguments.saved_plan or not arguments.can_replace:
        return False
    with suppress(TfmendError, OSError):
        if any(each.wires for each in folder_config(folder.path, "").modules.values()):
            return any(tripped(live_state(folder, folder.selected_workspace(), _with_variables(engine, arguments))))
    return False


def _wires_to_reset(execution: Execution, request: Request) -> list[Address]:
    """Those whose replacement accepts a forgiven loss in the state."""
    state = execution.live.evidence.state if request.forgive else None
    return [wire_of(each, CREATED) for each in (tripped(state) if state else ()) if each in request.forgive]


def _read_only(store: Store) -> Unguarded | None:
    unit = store.root.parent
    is_writable = os.access(store.root if store.root.exists() else unit, os.W_OK)
    return None if is_writable else Unguarded(Obstacle.READ_ONLY, str(unit))


def _with_spooled_files(request: Request, arguments: EngineArguments, execution: Execution) -> Request:
    """The request with every flag spelt out, since the environment's may name the pipes too."""
    execution.engine = execution.engine.without_cli_args("apply")
    return replace(request, words=[*arguments.view, *map(str, arguments.flags), arguments.saved_plan or ""])


def _obstacle(folder: Folder, arguments: EngineArguments) -> Unguarded | None:
    if arguments.strange:
        return Unguarded(Obstacle.STRANGE_ARGUMENT, arguments.strange)
    # A saved plan shows by its own form where it was made.
    if folder.may_run_remotely and not arguments.saved_plan:
        return Unguarded(Obstacle.REMOTE_RUN)
    return None


def _execution(engine: Engine, arguments: EngineArguments, writer: StoreWriter, say: Say) -> Execution:
    engine = _with_variables(engine, arguments)
    state = arguments.values.get("state-out") or arguments.values.get("state")
    selection = Selection(
        engine.folder,
        state=str(engine.folder / state) if state else None,
        engine=engine.program,
        variables=engine.variables,
        by_chdir=engine.by_chdir,
    )
    return Execution(engine, writer, selection, Scope.KEPT, say)


def _with_variables(engine: Engine, arguments: EngineArguments) -> Engine:
    """The engine with those that can be read again, which a pipe cannot."""
    files = (each for each in arguments.flags if each.name == "var-file")
    pipes = {str(each) for each in files if _is_pipe(engine.folder / each.value)}
    return replace(engine, variables=tuple(each for each in arguments.variables if each not in pipes))


def _spool_variable_files(arguments: EngineArguments, folder: Folder, writer: StoreWriter) -> bool:
    """Copy each pipe, as in -var-file=<(sops -d ...), since several commands need it."""
    before = list(arguments.flags)
    for index, flag in enumerate(before):
        if flag.name == "var-file" and _is_pipe(source := folder.path / flag.value):
            write_private(copy := writer.scratch / f"variables-{index}-{source.name}", source.read_bytes())
            arguments.flags[index] = flag._replace(value=str(copy))
    return arguments.flags != before


def _is_pipe(path: Path) -> bool:
    return path.is_fifo() or path.is_socket()


@contextmanager
def _waiting_for(store: Store, seconds: float) -> Iterator[StoreWriter]:
    """The writer, within -lock-timeout. Each try starts afresh, since a holder may delete the folder."""
    deadline = time.monotonic() + seconds
    with ExitStack() as stack:
        while True:
            try:
                writer = stack.enter_context(writing(store))
                break
            except TfmendError as error:
                if error.source != str(store.root) or time.monotonic() >= deadline:
                    raise
                time.sleep(_LOCK_POLL_SECONDS)
        yield writer


def _usual_program(folder: Folder, request: Request) -> str:
    if folder.uses_terragrunt or not {"--all", "--graph"}.isdisjoint(request.words):
        return TERRAGRUNT
    given = read_arguments(request.command, request.words, os.environ).saved_plan
    kept = Store(folder.unit, folder.selected_workspace()).runs()[-1:]
    for path in [*([folder.path / given] if given else []), *(run.plan for run in kept)]:
        with suppress(TfmendError):
            if path.is_file() and (name := saved_plan(path, None).plan.engine.name):
                return name
    if name := engine_by_signs(folder.path):
        return name
    version = ""
    with suppress(TfmendError):
        if local := folder.local_state(folder.selected_workspace()):
            version = state_file(str(local)).engine.version
    return installed_engine(folder.path, version)
