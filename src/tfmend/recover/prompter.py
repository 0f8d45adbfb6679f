"""Who answers a recovery's questions: a person, or the flags alone."""

from collections.abc import Sequence
from typing import Protocol

from tfmend.incident.load import Incident
from tfmend.read.actions import ActionCall
from tfmend.read.engines import TERRAFORM
from tfmend.read.plan.plan import Plan
from tfmend.recover.approval.verify import Verification
from tfmend.recover.planning.operations import Invoke, Operation, PushState, Rewind
from tfmend.recover.workspace import Say
from tfmend.report.as_the_engine import Approval, Mode
from tfmend.report.lines import Line
from tfmend.report.verification import problem_lines
from tfmend.system.arguments import EngineArguments


class DeclinedError(Exception):
    def __init__(self, operation: Operation) -> None:
        self.operation = operation


class Prompter:
    """Nobody is there to ask. The flags have said yes to what is within the approval, and to nothing else."""

    is_a_person = False
    shows_problems = False

    def agrees(self, operation: Operation, live: Incident, plan: Plan | None) -> bool:
        return True

    def accepts(self, result: Verification) -> bool:
        """Whether the plan may go on to the question, in spite of any objections."""
        return not result.problems

    def ask(self, operation: Operation, live: Incident, plan: Plan | None = None) -> None:
        if not self.agrees(operation, live, plan):
            raise DeclinedError(operation)


class Person(Protocol):
    def approves(self, approval: Approval) -> bool: ...

    def wants_invoked(self, action_calls: Sequence[ActionCall]) -> bool: ...

    def wants_pushed(self) -> bool: ...

    def wants_rewound(self) -> bool: ...


class AsTheEngineAsks(Prompter):
    """A person who types "yes", as for the engine's own apply."""

    is_a_person = True

    def __init__(self, person: Person, arguments: EngineArguments, say: Say) -> None:
        self._person, self._arguments, self._say, self._wants_invoked = person, arguments, say, False

    def agrees(self, operation: Operation, live: Incident, plan: Plan | None) -> bool:
        if isinstance(operation, PushState):
            return self._person.wants_pushed()
        if isinstance(operation, Rewind):
            return self._person.wants_rewound()
        if isinstance(operation, Invoke):  # the yes to a plan is no yes to what it does not show
            self._wants_invoked = self._wants_invoked or self._person.wants_invoked(live.findings.to_invoke)
            return self._wants_invoked
        if plan and plan.is_empty:  # nor does the engine ask
            return True
        mode = Mode.DESTROY if plan and plan.destroys else Mode.NORMAL
        return self._person.approves(approval(live.evidence.engine.name, mode, live.store.workspace, self._arguments))

    def accepts(self, result: Verification) -> bool:
        """A person's yes stands in for --allow."""
        if not all(problem.unapproved for problem in result.problems):
            return False
        if result.problems:
            self._say([Line(), *problem_lines("the new plan", result.problems, is_asked=True)])
        return True


def approval(engine_name: str, mode: Mode, workspace: str, arguments: EngineArguments) -> Approval:
    return Approval(engine_name or TERRAFORM, mode, workspace, colour="-no-color" not in arguments.view)
