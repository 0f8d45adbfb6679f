"""The wizard's work on the workspace. cli/wizard/ has its questions."""

from dataclasses import replace

from tfmend.incident.load import Incident
from tfmend.recover.hidden_plan import with_variables
from tfmend.recover.loop import recover
from tfmend.recover.planning.choices import Choices, Strategy
from tfmend.recover.planning.operations import Role
from tfmend.recover.planning.variables import plan_to_follow
from tfmend.recover.prompter import Prompter
from tfmend.recover.steps.job import Job, Outcome
from tfmend.recover.workspace import Say, opened
from tfmend.runs.matching import check_next_plan
from tfmend.system.root.saved_plan import saved_plan

_UP_TO_THE_QUESTION = (Role.SAVE_STATE, Role.REWIND, Role.PLAN, Role.VERIFY)


def recover_with(person: Prompter, incident: Incident, choices: Choices, say: Say) -> Outcome:
    """Run the recovery that the person chose in the wizard."""
    state = incident.evidence.state
    job = Job(choices, person, as_of=state.serial if state else None, clears_after_a_kill=True)
    with opened(incident, say) as workspace:
        live = workspace.read()
        if choices.strategy is Strategy.TAINT:
            # A taint changes the state at once. So first show, by a plan with -replace, what it will lead to.
            preview = replace(job, choices=replace(choices, strategy=Strategy.REPLACE), roles=_UP_TO_THE_QUESTION)
            if (outcome := recover(workspace, preview, live)).ending:
                return outcome
            live = outcome.live
        return recover(workspace, job, live)


def with_fresh_plan(incident: Incident, choices: Choices, say: Say) -> Incident | None:
    """The incident, judged again with a new plain plan to decide the `at_risk` verdicts. None if planning fails."""
    with opened(incident, say) as workspace:
        engine, scratch, evidence = workspace.engine, workspace.writer.scratch, incident.evidence
        flags = with_variables(engine, scratch, incident, choices.plan_arguments, plan_to_follow(evidence))
        ended = engine.plan(flags, path := scratch / "plan")
        if ended.interrupted:
            raise KeyboardInterrupt
        if ended.code not in (0, 2) or not path.exists():
            return None
        plan = saved_plan(path, engine).plan
    check_next_plan(plan, incident.evidence.state)
    return incident.with_next_plan(plan)
