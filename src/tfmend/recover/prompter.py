"""Who answers a recovery's questions: a person, or with --auto-approve the flags alone."""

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
    """The person said no to an operation."""

    def __init__(self, operation: Operation) -> None:
        self.operation = operation


class Prompter:
    """The prompter for when nobody is there to ask. Subclasses ask a person.

    It agrees to every operation, but accepts no plan that has a problem, such as a change outside the approval.
    """

    is_a_person = False
    shows_problems = False
    """Whether `accepts` prints the problems of a plan that it refuses, so that the caller need not."""

    def agrees(self, operation: Operation, live: Incident, plan: Plan | None) -> bool:
        return True

    def confirms(self, question: str) -> bool:
        """Whether a person says yes to something that --auto-approve does not cover, such as releasing a lock."""
        return False

    def accepts(self, result: Verification) -> bool:
        """Whether the recovery may go on with a plan, given the problems that its check found."""
        return not result.problems

    def ask(self, operation: Operation, live: Incident, plan: Plan | None = None) -> None:
        """Raises DeclinedError unless the operation may go ahead."""
        if not self.agrees(operation, live, plan):
            raise DeclinedError(operation)


class Person(Protocol):
    """The questions that the command line can put to its user."""

    def approves(self, approval: Approval) -> bool: ...

    def wants_invoked(self, action_calls: Sequence[ActionCall]) -> bool: ...

    def wants_pushed(self) -> bool: ...

    def wants_rewound(self) -> bool: ...

    def confirms(self, question: str) -> bool: ...


class AsTheEngineAsks(Prompter):
    """Asks a person to type "yes", as `terraform apply` does."""

    is_a_person = True

    def __init__(self, person: Person, arguments: EngineArguments, say: Say) -> None:
        self._person, self._arguments, self._say, self._wants_invoked = person, arguments, say, False

    def agrees(self, operation: Operation, live: Incident, plan: Plan | None) -> bool:
        if isinstance(operation, PushState):
            return self._person.wants_pushed()
        if isinstance(operation, Rewind):
            return self._person.wants_rewound()
        if isinstance(operation, Invoke):  # a yes to the plan does not cover an action that the plan did not show
            self._wants_invoked = self._wants_invoked or self._person.wants_invoked(live.findings.to_invoke)
            return self._wants_invoked
        if plan and plan.is_empty:  # the engine does not ask about an empty plan either
            return True
        mode = Mode.DESTROY if plan and plan.destroys else Mode.NORMAL
        return self._person.approves(approval(live.evidence.engine.name, mode, live.store.workspace, self._arguments))

    def confirms(self, question: str) -> bool:
        return self._person.confirms(question)

    def accepts(self, result: Verification) -> bool:
        """Shows the changes outside the approval, so that the person's yes covers them. Refuses any other problem."""
        if not all(problem.unapproved for problem in result.problems):
            return False
        if result.problems:
            self._say([Line(), *problem_lines("the new plan", result.problems, is_asked=True)])
        return True


def approval(engine_name: str, mode: Mode, workspace: str, arguments: EngineArguments) -> Approval:
    """What is needed to word the engine's question, "Do you want to perform these actions?"."""
    return Approval(engine_name or TERRAFORM, mode, workspace, colour="-no-color" not in arguments.view)
