"""Running a recovery with a person present: plan, verify, a yes, apply."""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import Protocol

from tfmend.address import Address
from tfmend.errors import TfmendError
from tfmend.recovery.actions import invoking
from tfmend.recovery.choices import Choices, Strategy
from tfmend.recovery.operations import Apply, MakePlan, PushState, Taint
from tfmend.recovery.planner import Recovery
from tfmend.recovery.verification import Flaw, Verification, verify
from tfmend.sources.saved_plan import SavedPlan
from tfmend.workflows.bookkeeping import forgive
from tfmend.workflows.executor import Applied, Executor, Say, executing
from tfmend.workflows.incident import Incident
from tfmend.workflows.invoke import invoke_all


class Question(Enum):
    PUSH_STATE = auto()
    ALL_MEANT = auto()
    APPLY = auto()
    TAINT_AND_APPLY = auto()
    APPLY_CHANGED_PLAN = auto()
    INVOKE = auto()


class Unapplied(Enum):
    STATE_NOT_SAVED = auto()
    NOTHING_OWED = auto()
    DECLINED = auto()
    DECLINED_AFTER_TAINT = auto()


class Person(Protocol):
    def confirm(self, question: Question) -> bool: ...
    def review(self, result: Verification) -> None: ...
    def other_variables(self) -> tuple[str, ...] | None: ...


def recover_with(
    person: Person, incident: Incident, choices: Choices, fine: Sequence[Address], say: Say
) -> Applied | Unapplied:
    """`fine` are unknowns that the person has found to be healthy."""
    recovery = incident.report(choices).recovery
    with executing(incident, say, recovery.serial) as executor:
        if any(isinstance(each, PushState) for each in recovery.operations):
            if not person.confirm(Question.PUSH_STATE):
                return Unapplied.STATE_NOT_SAVED
            executor.push_state(choices)
        if not (executor.unpaid(recovery.replace, choices) or any(invoking(executor.live.findings, choices))):
            return Unapplied.NOTHING_OWED
        session = _Session(person, incident, executor, choices)
        saved = session.by_taint() if choices.strategy is Strategy.TAINT else session.by_replace()
        if isinstance(saved, Unapplied):
            return saved
        forgive(executor.writer, fine, executor.live)
        (apply,) = (each for each in session.recovery(choices.strategy).operations if isinstance(each, Apply))
        applied = executor.apply_recovery(saved, apply.arguments, session.choices)
        return applied if applied.code or applied.incident is None else session.invoke(applied)


class _Session:
    """`choices` grows with what the person adds on the way."""

    def __init__(self, person: Person, incident: Incident, executor: Executor, choices: Choices) -> None:
        self._person, self._incident, self._executor, self.choices = person, incident, executor, choices

    def recovery(self, strategy: Strategy) -> Recovery:
        return self._incident.report(replace(self.choices, strategy=strategy)).recovery

    def by_replace(self) -> SavedPlan | Unapplied:
        saved = self._verified_plan(Strategy.REPLACE)
        return saved if self._person.confirm(Question.APPLY) else Unapplied.DECLINED

    def by_taint(self) -> SavedPlan | Unapplied:
        """Taint changes the state, so it waits for the yes, and -replace shows what it will lead to."""
        preview = self.recovery(Strategy.REPLACE)
        seen = None if preview.overflows else self._verified_plan(Strategy.REPLACE).plan.outline().keys()
        if not self._person.confirm(Question.TAINT_AND_APPLY):
            return Unapplied.DECLINED
        self._executor.taint(Taint(preview.replace), self.choices)
        saved = self._verified_plan(Strategy.TAINT)
        is_approved = saved.plan.outline().keys() == seen or self._person.confirm(Question.APPLY_CHANGED_PLAN)
        return saved if is_approved else Unapplied.DECLINED_AFTER_TAINT

    def invoke(self, applied: Applied) -> Applied:
        owed = {each.callee for each in self._executor.live.findings.owed_actions}
        approved = self._incident.report(replace(self.choices, apply=True)).recovery
        operations = [each for each in approved.invocations if each.callee in owed]
        is_wanted = operations and self._person.confirm(Question.INVOKE)
        choices = replace(self.choices, allow=tuple(each.callee.action for each in operations))
        return invoke_all(self._executor, operations, choices) if is_wanted else applied

    def _verified_plan(self, strategy: Strategy) -> SavedPlan:
        saved, live = self._plan(strategy), self._executor.live
        result = verify(saved.plan, live.evidence, live.findings, self.choices, strict=False, new_variables=True)
        self._person.review(result)
        found = result.objections
        may_lack_a_var = (result.outside and result.other_variables) or any(
            each.flaw is Flaw.VARIABLES for each in found
        )
        if may_lack_a_var and (given := self._person.other_variables()) is not None:
            self.choices = replace(self.choices, plan_arguments=given)
            return self._verified_plan(strategy)
        if found and not (all(each.departure for each in found) and self._person.confirm(Question.ALL_MEANT)):
            problem = "it failed verification, so nothing was applied"
            raise TfmendError("the recovery plan", problem, "See the problems above.")
        self.choices = replace(
            self.choices, allow=(*self.choices.allow, *(each.address for each in found if each.address))
        )
        return saved

    def _plan(self, strategy: Strategy) -> SavedPlan:
        (operation,) = (each for each in self.recovery(strategy).operations if isinstance(each, MakePlan))
        ended, saved = self._executor.plan_recovery(operation, self.choices, self._executor.writer.scratch / "plan")
        if ended.interrupted:
            raise KeyboardInterrupt
        if saved is None:
            raise TfmendError(
                "plan", "it failed, so nothing was applied", "Fix the error above, and run the wizard again."
            )
        return saved
