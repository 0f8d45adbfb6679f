"""Deciding who runs a plan or an apply: tfmend, Terragrunt through the stand-in, or the engine alone."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from tfmend.core.verdicts import Verdict
from tfmend.errors import TfmendError
from tfmend.guard.apply import guarded_apply, open_saved_plan
from tfmend.guard.plan import can_lose, plan_with, watched_plan
from tfmend.guard.recall import Request, has_anything_open, may_have_a_warning, recall, to_replace, warn_before_planning
from tfmend.guard.terragrunt import through_terragrunt
from tfmend.incident.command_line import named_program
from tfmend.incident.runs import Scope
from tfmend.read.address import Address
from tfmend.read.engines import TERRAGRUNT
from tfmend.read.state import State
from tfmend.read.tripwires import CREATED, tripped, wire_of
from tfmend.recover.prompter import Person
from tfmend.recover.workspace import GUARDED, Say, Workspace
from tfmend.report import messages
from tfmend.report.messages import GuardBlocker, Unguarded
from tfmend.system.arguments import EngineArguments, Subcommand, read_arguments, with_saved_plan_last
from tfmend.system.engine import Engine, installed_engine
from tfmend.system.files import write_private
from tfmend.system.root.folder import Folder, engine_by_signs
from tfmend.system.root.saved_plan import SavedPlan, saved_plan
from tfmend.system.root.selection import Selection
from tfmend.system.root.states import live_state, state_file
from tfmend.system.root.terragrunt import unit_of
from tfmend.system.store import Store
from tfmend.system.store_writer import StoreWriter, writing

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
        return Unguarded(GuardBlocker.NO_UNIT)
    if os.environ.get(GUARDED) == str(unit.resolve()):
        return None
    arguments = read_arguments(request.command, request.words, os.environ)
    outcome = _guard(engine, folder, request, arguments, say, person)
    is_plain_plan = outcome is None and request.command is Subcommand.PLAN
    if is_plain_plan and not _guard_blocker(folder, arguments) and can_lose(engine, arguments):
        return watched_plan(_with_variables(engine, arguments), arguments, say)
    return outcome


def _guard(
    engine: Engine, folder: Folder, request: Request, arguments: EngineArguments, say: Say, person: Person
) -> int | Unguarded | None:
    """Run an apply, or a plan that has debts to pay, with the store."""
    store = Store(folder.unit, folder.selected_workspace(), _with_variables(engine, arguments))
    blocker = _guard_blocker(folder, arguments)
    state = None if arguments.saved_plan and not blocker else _state_if_any(engine, folder, arguments)
    is_tripped = bool(state and not blocker and arguments.can_replace and any(tripped(state)))
    state_calls_for_it = is_tripped or bool(state and state.note)
    if not any((request.include, request.to_accept, state_calls_for_it, has_anything_open(store))):
        if request.command is Subcommand.PLAN:
            if not blocker and may_have_a_warning(folder, store):
                with suppress(TfmendError, OSError), writing(store) as writer:
                    warn_before_planning(_workspace(engine, arguments, writer, say), request, None, state)
            return None
        if blocker := blocker or _read_only(store):
            return blocker
    with _waiting_for(store, arguments.lock_seconds) as writer:
        spooled = not blocker and _spool_variable_files(arguments, folder, writer)
        workspace = _workspace(engine, arguments, writer, say)
        found = (
            open_saved_plan(workspace.engine, arguments.saved_plan) if arguments.saved_plan and not blocker else blocker
        )
        saved, blocker = (found, None) if isinstance(found, SavedPlan) else (None, found)
        live = recall(workspace, request, state_calls_for_it or bool(saved and saved.plan.removes_note), state)
        expectations = to_replace(live, request, arguments)
        arguments.add_replacements(_wires_to_reset(state, request) if state and is_tripped else ())
        at_stake = [each for each, verdict in expectations.items() if verdict is not Verdict.PENDING]
        outcome: int | Unguarded | None
        if blocker:
            outcome = blocker if at_stake or request.command is Subcommand.APPLY else None
        elif request.command is Subcommand.PLAN:
            warn_before_planning(workspace, request, live)
            outcome = (
                plan_with(workspace, request, arguments, live) if expectations or spooled or request.to_accept else None
            )
        else:
            if spooled and saved:
                workspace, request = _with_spooled_files(workspace, request, arguments)
            outcome = guarded_apply(workspace, request, arguments, person, live, saved)
    if isinstance(outcome, Unguarded) and any((at_stake, request.to_accept, spooled)):
        raise TfmendError(*messages.cannot_guard(outcome, request.command, len(at_stake)))
    return outcome


def _state_if_any(engine: Engine, folder: Folder, arguments: EngineArguments) -> State | None:
    """The state, to see whether it has a note or a tripped wire. If it cannot be read, the plan will say why."""
    workspace = folder.selected_workspace()
    with suppress(TfmendError, OSError):
        if name := _state_file(engine, arguments):
            return state_file(name)
        if folder.may_have_a_state(workspace):
            return live_state(folder, workspace, _with_variables(engine, arguments))
    return None


def _state_file(engine: Engine, arguments: EngineArguments) -> str | None:
    name = arguments.values.get("state-out") or arguments.values.get("state")
    return str(engine.folder / name) if name else None


def _wires_to_reset(state: State, request: Request) -> list[Address]:
    """Those whose replacement accepts a forgiven loss in the state."""
    return [wire_of(each, CREATED) for each in tripped(state) if each in request.to_accept]


def _read_only(store: Store) -> Unguarded | None:
    unit = store.root.parent
    is_writable = os.access(store.root if store.root.exists() else unit, os.W_OK)
    return None if is_writable else Unguarded(GuardBlocker.READ_ONLY, str(unit))


def _with_spooled_files(
    workspace: Workspace, request: Request, arguments: EngineArguments
) -> tuple[Workspace, Request]:
    """The request with every flag spelt out, since the environment's may name the pipes too."""
    words = [*arguments.view, *map(str, arguments.flags), arguments.saved_plan or ""]
    return replace(workspace, engine=workspace.engine.without_cli_args("apply")), replace(request, words=words)


def _guard_blocker(folder: Folder, arguments: EngineArguments) -> Unguarded | None:
    if arguments.strange:
        return Unguarded(GuardBlocker.STRANGE_ARGUMENT, arguments.strange)
    # A saved plan shows by its own form where it was made.
    if folder.may_run_remotely and not arguments.saved_plan:
        return Unguarded(GuardBlocker.REMOTE_RUN)
    return None


def _workspace(engine: Engine, arguments: EngineArguments, writer: StoreWriter, say: Say) -> Workspace:
    engine = _with_variables(engine, arguments)
    selection = Selection(
        engine.folder,
        state=_state_file(engine, arguments),
        engine=engine.program,
        variables=engine.variables,
        by_chdir=engine.by_chdir,
    )
    return Workspace(engine, writer, selection, Scope.SAVED_RUNS, say)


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
