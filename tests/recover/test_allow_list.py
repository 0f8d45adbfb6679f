from dataclasses import replace

import pytest

from tests.story import FAILED, LAST, Story, new_id
from tests.support import incident
from tfmend.read.address import parse_address
from tfmend.recover.approval.allow_list import unapproved_changes
from tfmend.recover.approval.reasons import Outside
from tfmend.runs.evidence import Apply
from tfmend.runs.timeline import Timeline

WEB = parse_address("cloud_vm.web")


@pytest.mark.parametrize("was_started", [True, False])
def test_only_a_started_plan_approves_destroying_the_object_that_it_would_depose(tmp_path, was_started):
    def failed_apply(name, web_actions):
        (tmp_path / name).mkdir()
        story = Story(tmp_path / name).resource("cloud_vm.api", ["update"], size="large")
        story.resource(str(WEB), web_actions, id=web_id).updating("cloud_vm.api").log(FAILED)
        return incident(story.write(), **story.evidence)

    web_id = new_id()
    (deposing,) = failed_apply("earlier", LAST).evidence.applies
    live = failed_apply("approved", ["no-op"])
    (approved,) = live.evidence.applies
    evidence = replace(live.evidence, applies=(deposing if was_started else Apply(deposing.plan, None), approved))
    new_plan = replace(approved.plan, changes={}, deposed={WEB: frozenset({"0a1b2c3d"})})

    outside = unapproved_changes(new_plan, Timeline(evidence, evidence.state), live.findings, (), ())

    assert [(item.address, item.why) for item in outside] == ([] if was_started else [(WEB, Outside.DEPOSED)])
