"""An apply that cannot lose a replacement: plan with the debts, check, ask, apply, and say what is left."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from tfmend.engine.commands import Engine, Exit
from tfmend.engine.signals import uninterrupted
from tfmend.errors import StoppedError, TfmendError
from tfmend.evidence.formats import FileKind, kind_of
from tfmend.evidence.plan.binary import read_binary_plan
from tfmend.evidence.plan.model import Coverage
from tfmend.recovery.actions import invoking
from tfmend.recovery.choices import Choices
from tfmend.recovery.operations import ApplyNewWork, CheckDebts, Invoke, Operation, PlanNewWork, Rewind
from tfmend.recovery.planner import rewinding
from tfmend.report import messages
from tfmend.report.approval import Mode
from tfmend.report.guarded import after_applying, elsewhere
from tfmend.report.messages import Obstacle, Unguarded
from tfmend.sources.config import root_module_in
from tfmend.sources.files import is_stream, read_bytes
from tfmend.sources.saved_plan import SavedPlan, saved_plan
from tfmend.sources.variables import names_set_today
from tfmend.verdicts.findings import Owed
from tfmend.workflows.apply_arguments import EngineArguments
from tfmend.workflows.debts import Request, look_around
from tfmend.workflows.execution import Attendant, DeclinedError, Execution
from tfmend.workflows.executor import execute
from tfmend.workflows.finish import EngineLike, Person, with_retries
from tfmend.workflows.plan import plan_without_advice
from tfmend.workflows.unattended import is_worth_writing, write_debts


def guarded_apply(
    execution: Execution, request: Request, arguments: EngineArguments, debts: Owed, person: Person, had_debts: bool
) -> int | Unguarded:
    """Plan, check, ask and apply. It saves a plan, since only that shows afterwards what was to happen."""
    name = arguments.saved_plan
    if obstacle := _open(execution, name) if name else _asks_for_an_ephemeral(execution.engine, arguments):
        return obstacle
    look_around(execution, request, at_logs=not (name or execution.writer.store.runs()))
    execution.attendant = stand_in = _StandIn(execution, request, arguments, person)
    execution.retries = request.retries
    try:
        code = execute(execution, _operations(execution, request, arguments, debts)) or 0
    except DeclinedError as declined:
        code = int(not isinstance(declined.operation, Invoke))
    except StoppedError as error:  # at an action, after an apply that went well
        execution.say(messages.stopped(error))
        code = 0
    except TfmendError:
        if execution.saved or not (execution.writer.scratch / "plan").exists():
            raise
        return Unguarded(Obstacle.UNREADABLE_NEW_PLAN)
    finally:
        stand_in.transcript.end()
    if stand_in.has_applied:
        code = _retried(execution, code, arguments)
        execution.attendant = Attendant()
        with uninterrupted():
            _say_what_is_left(execution, code, request, had_debts)
    return code


def _retried(execution: Execution, code: int, arguments: EngineArguments) -> int:
    if not (execution.saved and execution.saved.plan.acting):  # as with -refresh-only or -invoke
        return code
    try:
        return with_retries(execution, code, Choices(plan_arguments=(*arguments.unscoped, "-input=false")), arguments)
    except TfmendError as error:
        execution.say(messages.stopped(error))
        return error.exit_code


def _asks_for_an_ephemeral(engine: Engine, arguments: EngineArguments) -> Unguarded | None:
    """The answer would reach only the first of the two runs, and one that is piped in can be read only once."""
    with suppress(TfmendError, OSError):
        module = root_module_in(engine.folder)
        names = {
            name
            for name in module.names("variable")
            if module.is_ephemeral(name) and "default" not in module.body(("variable", name)).arguments
        }
        if names and arguments.takes_input and names - (names_set_today(engine, arguments.variables) or set()):
            return Unguarded(Obstacle.TYPED_EPHEMERAL)
    return None


def _open(execution: Execution, name: str) -> Unguarded | None:
    path = execution.engine.folder / name
    with suppress(TfmendError):
        if not is_stream(str(path)):  # reading it would leave nothing for the engine
            if kind_of(read_bytes(str(path))) is FileKind.BOOKMARK:
                return Unguarded(Obstacle.REMOTE_RUN)
            execution.saved = saved_plan(path, execution.engine)
    return None if execution.saved else Unguarded(Obstacle.UNREADABLE_PLAN, name)


def _operations(execution: Execution, request: Request, arguments: EngineArguments, debts: Owed) -> Iterator[Operation]:
    """Which actions are lost is known only after the apply."""
    if not arguments.saved_plan:  # which a rewind would make stale
        if request.rewind and execution.known and arguments.can_replace:
            choices = Choices(exclude=tuple(request.forgive), plan_arguments=tuple(arguments.unscoped))
            yield from rewinding(execution.known.findings, choices)
        yield PlanNewWork(debts, tuple(arguments.plan))
    yield from (CheckDebts(debts, arguments.saved_plan), ApplyNewWork())
    is_narrowed = arguments.is_targeted or not arguments.can_replace
    if execution.known and execution.saved and execution.saved.plan.coverage is Coverage.WHOLE and not is_narrowed:
        flags = (*arguments.apply, *arguments.variables, "-auto-approve")
        yield from (structs.replace(each, arguments=flags) for each in invoking(execution.known.findings, Choices()))


class _StandIn(EngineLike):
    """The attendant of the user's own apply."""

    def __init__(self, execution: Execution, request: Request, arguments: EngineArguments, person: Person) -> None:
        super().__init__(execution, arguments, defers_warnings=arguments.is_on("auto-approve"))
        self._request, self._person, self.has_applied = request, person, False
        self._may_ask = not (arguments.saved_plan or arguments.is_on("auto-approve"))

    def plan(self, engine: Engine, flags: Sequence[str], path: Path) -> Exit:
        ended = plan_without_advice(engine, self.transcript, flags, path)
        self.transcript.planned(ended.code == 0, shows_plan=ended.code != 1 or _holds_changes(path))
        return ended

    def agrees(self, operation: Operation, saved: SavedPlan | None) -> bool | None:
        if isinstance(operation, Rewind):  # --rewind is its yes
            return None
        assert saved
        if isinstance(operation, Invoke):
            if self._request.invoke_lost:
                return None
            return self._may_ask and self._arguments.takes_input and self._agrees_to_invoke(self._person)
        if not self._may_ask or saved.plan.is_empty:
            return None
        return self._person.approves(self._approval(self._execution.engine.name(), self._mode()))

    def _mode(self) -> Mode:
        if "invoke" in self._arguments.values:
            return Mode.INVOKE
        return next((each for each in (Mode.DESTROY, Mode.REFRESH) if self._arguments.is_on(each.value)), Mode.NORMAL)

    def apply(self, engine: Engine, flags: Sequence[str], saved: SavedPlan, logs: tuple[Path, Path]) -> Exit:
        arguments, plan, self.has_applied = self._arguments, saved.plan, True
        if arguments.saved_plan:
            return engine.run(["apply", *self._request.words], logs)
        needs_all = plan.has_ephemeral_variables or plan.engine.checks_variables_at_apply
        needs_early = plan.engine.takes_early_variables_at_apply and engine.early_variables()
        return super().apply(engine, arguments.variables if needs_all or needs_early else (), saved, logs)


def _holds_changes(errored_plan: Path) -> bool:
    with suppress(TfmendError):
        return bool(read_binary_plan(str(errored_plan), read_bytes(str(errored_plan)))[0].changes)
    return errored_plan.exists()


def _say_what_is_left(execution: Execution, code: int, request: Request, had_debts: bool) -> None:
    if (incident := execution.known) is None:
        return
    if execution.is_settled and code == 0:
        execution.say([*(messages.nothing_owed() if had_debts else ()), *elsewhere(incident.findings)])
        return
    if is_worth_writing(incident.findings, request.rewind, request.taint):
        incident = write_debts(execution, request.rewind, request.taint)
    execution.say(after_applying(incident.report(), has_failed=code != 0))
