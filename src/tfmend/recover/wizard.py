"""The wizard's work on the workspace. cli/wizard/ has its questions."""

from tfmend.incident.load import Incident
from tfmend.recover.hidden_plan import plain_plan
from tfmend.recover.loop import recover
from tfmend.recover.planning.choices import Choices
from tfmend.recover.planning.variables import approved_plan, filling_in
from tfmend.recover.prompter import Prompter
from tfmend.recover.steps.job import Job, Outcome
from tfmend.recover.workspace import Say, opened
from tfmend.runs.matching import check_next_plan
from tfmend.system.root.terragrunt import working_folder
from tfmend.system.root.variables import in_flags, set_today


def recover_with(person: Prompter, incident: Incident, choices: Choices, say: Say) -> Outcome:
    """Run the recovery that the person chose in the wizard."""
    state = incident.evidence.state
    job = Job(choices, person, as_of=state.serial if state else None, clears_after_a_kill=True)
    with opened(incident, say) as workspace:
        return recover(workspace, job, workspace.read())


def with_fresh_plan(incident: Incident, choices: Choices, say: Say) -> Incident | None:
    """The incident, judged again with a new plain plan to decide the `at_risk` verdicts. None if planning fails."""
    with opened(incident, say) as workspace:
        plan = plain_plan(workspace, incident, choices.plan_arguments)
    if plan is None:
        return None
    check_next_plan(plan, incident.evidence.state)
    return incident.with_next_plan(plan)


def variables_without_a_value(incident: Incident) -> list[str]:
    """The required variables that neither the failed plan, a file, a flag nor the environment gives a value."""
    evidence = incident.evidence
    config, approved = evidence.config_now or evidence.config, approved_plan(evidence)
    missing = {name for name, default in config.defaults().items() if not default} if config else set()
    missing.difference_update(filling_in(approved, config) if approved else ())
    if not missing:
        return []
    engine = incident.engine
    flagged = (name for name, _ in in_flags(engine.given_variables("plan"), working_folder(engine.folder)))
    today = set_today(engine)
    return sorted(missing.difference(flagged, today.values if today else ()))
