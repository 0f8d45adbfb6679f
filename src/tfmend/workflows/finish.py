"""Finishing a failed plan with a new one. `resume` does that once with a yes, and a retry by itself."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from msgspec import structs

from tfmend.engine.commands import Engine, Exit
from tfmend.engine.output import write
from tfmend.errors import NOTHING_OWED, StoppedError, TfmendError
from tfmend.evidence.engines import TERRAFORM
from tfmend.evidence.invocations import Callee
from tfmend.recovery.choices import Blocker, Choices
from tfmend.recovery.operations import Invoke, Operation, PushState, Rewind
from tfmend.recovery.policy import Activity, blocking
from tfmend.recovery.verification import Verification
from tfmend.report import messages
from tfmend.report.approval import Approval, Mode
from tfmend.report.lines import Line
from tfmend.report.steps import too_many
from tfmend.report.transcript import Transcript
from tfmend.report.verification import objection_lines, verification_lines
from tfmend.sources.saved_plan import SavedPlan
from tfmend.workflows.apply_arguments import EngineArguments
from tfmend.workflows.execution import Attendant, Execution
from tfmend.workflows.executor import execute
from tfmend.workflows.plan import plan_without_advice


class Person(Protocol):
    def approves(self, approval: Approval) -> bool: ...

    def wants_invoked(self, callees: Sequence[Callee]) -> bool: ...

    def wants_pushed(self) -> bool: ...

    def wants_rewound(self) -> bool: ...


class EngineLike(Attendant):
    """An attendant that asks and prints as the engine's own apply would."""

    def __init__(self, execution: Execution, arguments: EngineArguments, defers_warnings: bool) -> None:
        self._execution, self._arguments, self._wants_invoked = execution, arguments, False
        self.transcript = Transcript(write, defers_warnings)

    def apply(self, engine: Engine, flags: Sequence[str], saved: SavedPlan, logs: tuple[Path, Path]) -> Exit:
        words = ["apply", *self._arguments.apply, *flags, str(saved.path.absolute())]
        ended = engine.without_cli_args("apply").run(words, logs, self.transcript.applying)
        self.transcript.end()
        return ended

    def _approval(self, engine_name: str, mode: Mode) -> Approval:
        colour = "-no-color" not in self._arguments.view
        return Approval(engine_name or TERRAFORM, mode, self._execution.writer.store.workspace, colour)

    def _agrees_to_invoke(self, person: Person) -> bool:
        """Whether the person wants the lost actions. The yes to a plan is no yes to what it does not show."""
        self._wants_invoked = self._wants_invoked or person.wants_invoked(self._execution.live.findings.to_invoke)
        return self._wants_invoked


class Finisher(EngineLike):
    """The attendant of a plan that finishes another. With no person, only what is within the approval goes ahead."""

    def __init__(self, execution: Execution, arguments: EngineArguments, person: Person | None) -> None:
        super().__init__(execution, arguments, defers_warnings=False)
        self._person = person

    def plan(self, engine: Engine, flags: Sequence[str], path: Path) -> Exit:
        ended = plan_without_advice(engine, self.transcript, flags, path)
        self.transcript.planned(ended.code == 0)
        return ended

    def accepts(self, result: Verification) -> bool:
        # A person's yes stands in for --allow.
        left = [each for each in result.objections if not (self._person and each.departure)]
        if left:
            self._execution.say(verification_lines("the new plan", result._replace(objections=left), ()))
            raise StoppedError(*messages.outside_the_approval())
        if result.objections:
            self._execution.say([Line(), *objection_lines("the new plan", result.objections, is_asked=True)])
        return True

    def agrees(self, operation: Operation, saved: SavedPlan | None) -> bool | None:
        if (person := self._person) is None:
            return None
        if isinstance(operation, PushState):
            return person.wants_pushed()
        if isinstance(operation, Rewind):
            return person.wants_rewound()
        if isinstance(operation, Invoke):
            return self._agrees_to_invoke(person)
        if saved and saved.plan.is_empty:  # nor does the engine ask
            return None
        mode = Mode.DESTROY if saved and saved.plan.destroys else Mode.NORMAL
        return person.approves(self._approval(self._execution.live.evidence.engine.name, mode))


def finish(execution: Execution, choices: Choices, arguments: EngineArguments, person: Person | None) -> int | None:
    """Run the recovery's operations. What is only inferred stays as it is, unless it is included."""
    live = execution.live
    inferred = (each.address for each in live.findings.to_hold if each.is_inferred)
    exclude = (*choices.exclude, *(each for each in inferred if each not in choices.include))
    execution.choices = choices = replace(choices, exclude=exclude, apply=True, finishes=True)
    recovery = live.report(choices).recovery
    if recovery.overflows:
        raise TfmendError(*too_many(recovery))
    execution.attendant, execution.as_of = Finisher(execution, arguments, person), recovery.serial
    execution.saved = execution.plan_path = None
    operations = (
        structs.replace(each, arguments=(*arguments.apply, *each.arguments)) if isinstance(each, Invoke) else each
        for each in recovery.operations
    )
    code = execute(execution, operations)
    return 0 if code == NOTHING_OWED else code


def with_retries(execution: Execution, code: int, choices: Choices, arguments: EngineArguments) -> int:
    """The exit code after finishing a failed apply for as long as its failures may pass."""
    # The engine itself refuses a lock that is not free, and the run that failed was about to delete what it deposed.
    harmless = {Blocker.LOCK, Blocker.DEPOSED}
    choices = replace(choices, handled=choices.handled | harmless, include=())
    while code and execution.retries.most and execution.saved and execution.known and not execution.interrupted:
        findings = execution.known.findings
        if found := blocking(findings.leftovers, Activity.RECOVER, harmless):
            execution.say(messages.not_retried(found[0]))
            break
        if not execution.retries.wait_after(findings.failures_now, execution.say):
            break
        execution.say(messages.left_over([each for each in findings.leftovers if each.address]))
        execution.known = None
        if (again := finish(execution, choices, arguments, None)) is None:
            break
        code = again
    return code
