"""Deciding who runs a plan or an apply: tfmend, Terragrunt through the stand-in, or the engine alone.

An apply is guarded whenever it can be. A plan is guarded only if an earlier run left something open. If tfmend cannot
guard a command, as with a remote run, the engine runs it alone, unless that would pass over a lost replacement. Then
tfmend stops with an error.
"""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from tfmend.core.verdicts import Verdict
from tfmend.errors import TfmendError
from tfmend.guard.apply import guarded_apply, open_saved_plan
from tfmend.guard.plan import guarded_plan, may_lose_a_replacement, watched_plan
from tfmend.guard.recall import (
    Request,
    has_anything_open,
    may_have_a_warning,
    read_unfinished_work,
    to_replace,
    warn_before_planning,
)
from tfmend.guard.terragrunt import names_many_units, through_terragrunt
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
from tfmend.system.root.folder import Folder, engine_from_files
from tfmend.system.root.saved_plan import SavedPlan, saved_plan
from tfmend.system.root.selection import Selection
from tfmend.system.root.states import live_state, state_file
from tfmend.system.root.terragrunt import unit_of
from tfmend.system.store import Store
from tfmend.system.store_writer import StoreWriter, writing

_LOCK_POLL_SECONDS = 0.2


def run_command(request: Request, say: Say, person: Person, as_stand_in: bool) -> int:
    """Run the user's plan or apply, and return the exit code.

    If the engine is to run alone, it replaces this process, and the function does not return.
    """
    path = Path(request.chdir or ".")
    if as_stand_in and not path.is_dir():  # let the engine print its own error for a bad -chdir
        return Engine(request.program or "", path, by_chdir=True).take_over([request.command, *request.words])
    folder = Folder(path)
    program = named_program(request.program or _detect_program(folder, request))
    if (engine := Engine(program, path)).is_terragrunt:
        return through_terragrunt(engine, request, say)
    if request.command is Subcommand.APPLY and not as_stand_in:
        request = replace(request, words=with_saved_plan_last(request.words))
    engine = replace(engine, by_chdir=request.chdir is not None)
    outcome = _run_if_guardable(engine, folder, request, say, person)
    if isinstance(outcome, int):
        return outcome
    say(messages.unguarded(outcome) if outcome else ())
    return engine.take_over([request.command, *request.words])


def _run_if_guardable(
    engine: Engine, folder: Folder, request: Request, say: Say, person: Person
) -> int | Unguarded | None:
    """Returns the exit code, or why the command cannot be guarded, or None if tfmend has nothing to add to it."""
    if (unit := unit_of(folder.path)) is None:
        return Unguarded(GuardBlocker.NO_UNIT)
    if os.environ.get(GUARDED) == str(unit.resolve()):  # the tfmend that started Terragrunt guards this unit already
        return None
    arguments = read_arguments(request.command, request.words, os.environ)
    outcome = _guard(engine, folder, request, arguments, say, person)
    is_plain_plan = outcome is None and request.command is Subcommand.PLAN
    if is_plain_plan and not _guard_blocker(folder, arguments) and may_lose_a_replacement(engine, arguments):
        return watched_plan(_with_variables(engine, arguments), arguments, say)
    return outcome


def _guard(
    engine: Engine, folder: Folder, request: Request, arguments: EngineArguments, say: Say, person: Person
) -> int | Unguarded | None:
    """Lock the store, and run an apply, or a plan that must include unfinished work.

    The result means the same as that of `_run_if_guardable`.
    """
    store = Store(folder.unit, folder.selected_workspace(), _with_variables(engine, arguments))
    blocker = _guard_blocker(folder, arguments)
    state = None if arguments.saved_plan and not blocker else _state_if_any(engine, folder, arguments)
    is_tripped = bool(state and not blocker and arguments.can_replace and any(tripped(state)))
    state_shows_unfinished = is_tripped or bool(state and state.note)
    if not any((request.include, request.to_accept, state_shows_unfinished, has_anything_open(store))):
        if request.command is Subcommand.PLAN:
            if not blocker and may_have_a_warning(folder, store):
                with suppress(TfmendError, OSError), writing(store) as writer:
                    warn_before_planning(_workspace(engine, arguments, writer, say), request, None, state)
            return None
        if blocker := blocker or _read_only_blocker(store):
            return blocker
    with _locked(store, arguments.lock_seconds) as writer:
        has_spooled = not blocker and _spool_variable_files(arguments, folder, writer)
        workspace = _workspace(engine, arguments, writer, say)
        plan_or_blocker = (
            open_saved_plan(workspace.engine, arguments.saved_plan) if arguments.saved_plan and not blocker else blocker
        )
        saved, blocker = (plan_or_blocker, None) if isinstance(plan_or_blocker, SavedPlan) else (None, plan_or_blocker)
        live = read_unfinished_work(
            workspace, request, state_shows_unfinished or bool(saved and saved.plan.removes_note), state
        )
        unfinished = to_replace(live, request, arguments)
        arguments.add_replacements(_tripwires_to_reset(state, request) if state and is_tripped else ())
        # A pending replacement is in any plain plan, so the engine alone would not lose it.
        would_be_lost = [address for address, verdict in unfinished.items() if verdict is not Verdict.PENDING]
        outcome: int | Unguarded | None
        if blocker:
            outcome = blocker if would_be_lost or request.command is Subcommand.APPLY else None
        elif request.command is Subcommand.PLAN:
            warn_before_planning(workspace, request, live)
            outcome = (
                guarded_plan(workspace, request, arguments, live)
                if unfinished or has_spooled or request.to_accept
                else None
            )
        else:
            if has_spooled and saved:
                workspace, request = _with_spooled_files(workspace, request, arguments)
            outcome = guarded_apply(workspace, request, arguments, person, live, saved)
    # The engine alone would skip the lost replacements, ignore --forgive, or find the -var-file pipes already read.
    if isinstance(outcome, Unguarded) and any((would_be_lost, request.to_accept, has_spooled)):
        raise TfmendError(*messages.cannot_guard(outcome, request.command, len(would_be_lost)))
    return outcome


def _state_if_any(engine: Engine, folder: Folder, arguments: EngineArguments) -> State | None:
    """The state, which may hold tfmend's note or a tripped tripwire.

    None if there is no state or it cannot be read. The engine's own plan will then report any error.
    """
    workspace = folder.selected_workspace()
    with suppress(TfmendError, OSError):
        if name := _state_file(engine, arguments):
            return state_file(name)
        if folder.may_have_a_state(workspace):
            return live_state(folder, workspace, _with_variables(engine, arguments))
    return None


def _state_file(engine: Engine, arguments: EngineArguments) -> str | None:
    """The file that -state-out or -state names, if either is given."""
    name = arguments.values.get("state-out") or arguments.values.get("state")
    return str(engine.folder / name) if name else None


def _tripwires_to_reset(state: State, request: Request) -> list[Address]:
    """The tripwire to replace for each tripped instance that --forgive names. Replacing a tripwire resets it."""
    return [wire_of(address, CREATED) for address in tripped(state) if address in request.to_accept]


def _read_only_blocker(store: Store) -> Unguarded | None:
    unit = store.root.parent
    is_writable = os.access(store.root if store.root.exists() else unit, os.W_OK)
    return None if is_writable else Unguarded(GuardBlocker.READ_ONLY, str(unit))


def _with_spooled_files(
    workspace: Workspace, request: Request, arguments: EngineArguments
) -> tuple[Workspace, Request]:
    """Make the apply of a saved plan use the copies from `_spool_variable_files` in place of the pipes.

    TF_CLI_ARGS may name a pipe too. So its flags are written into the request, and the variable is turned off.
    """
    words = [*arguments.view, *map(str, arguments.flags), arguments.saved_plan or ""]
    return replace(workspace, engine=workspace.engine.without_cli_args("apply")), replace(request, words=words)


def _guard_blocker(folder: Folder, arguments: EngineArguments) -> Unguarded | None:
    """Why tfmend cannot guard this command, as far as the arguments and the backend show. None if it can."""
    if arguments.unrecognised:
        return Unguarded(GuardBlocker.UNRECOGNISED_ARGUMENT, arguments.unrecognised)
    # With a saved plan there is no need to guess: `open_saved_plan` sees from the file whether the run is remote.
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
    """The engine with the user's -var and -var-file flags, except for pipes, which can be read only once."""
    files = (flag for flag in arguments.flags if flag.name == "var-file")
    pipes = {str(flag) for flag in files if _is_pipe(engine.folder / flag.value)}
    return replace(engine, variables=tuple(flag for flag in arguments.variables if flag not in pipes))


def _spool_variable_files(arguments: EngineArguments, folder: Folder, writer: StoreWriter) -> bool:
    """Copy each -var-file that is a pipe to a private file, and point `arguments` at the copy.

    A pipe, as in `-var-file=<(sops -d ...)`, can be read once, and several engine commands need its content. Returns
    whether there was any pipe.
    """
    before = list(arguments.flags)
    for index, flag in enumerate(before):
        if flag.name == "var-file" and _is_pipe(source := folder.path / flag.value):
            write_private(copy := writer.scratch / f"variables-{index}-{source.name}", source.read_bytes())
            arguments.flags[index] = flag._replace(value=str(copy))
    return arguments.flags != before


def _is_pipe(path: Path) -> bool:
    return path.is_fifo() or path.is_socket()


@contextmanager
def _locked(store: Store, seconds: float) -> Iterator[StoreWriter]:
    """The store's writer, waiting up to `seconds` (from -lock-timeout) for another tfmend to release the lock.

    Each try starts from the beginning, because the other tfmend may delete .tfmend/ as it ends.
    """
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


def _detect_program(folder: Folder, request: Request) -> str:
    """The program to run when --engine is not given.

    The first of these decides: a Terragrunt unit or flag, the engine that made the named plan or the last saved run,
    the root module's files, and what is installed.
    """
    if folder.uses_terragrunt or names_many_units(request.words):
        return TERRAGRUNT
    named_plan = read_arguments(request.command, request.words, os.environ).saved_plan
    last_run = Store(folder.unit, folder.selected_workspace()).runs()[-1:]
    for path in [*([folder.path / named_plan] if named_plan else []), *(run.plan for run in last_run)]:
        with suppress(TfmendError):
            if path.is_file() and (name := saved_plan(path, None).plan.engine.name):
                return name
    if name := engine_from_files(folder.path):
        return name
    version = ""
    with suppress(TfmendError):
        if local := folder.local_state(folder.selected_workspace()):
            version = state_file(str(local)).engine.version
    return installed_engine(folder.path, version)
