"""A loss that an apply without tfmend left behind, with its plan and log in the folder."""

import time

from tests.check.support import FIRST, block
from tests.e2e.project import requiring
from tests.e2e.test_check import AFTER, GATE, SOURCE
from tests.e2e.test_tripwires import ONE, wire


def test_an_apply_does_not_pass_over_it_but_a_targeted_one_or_a_destroy_goes_ahead(project):
    refused = project.deploy(ONE).fail().tfmend("apply", "-auto-approve")
    assert refused.returncode == 1
    assert "pass over the lost replacement of terraform_data.d" in " ".join(refused.stderr.split())

    assert project.tfmend("apply", "-target=terraform_data.t", "-auto-approve").returncode == 0
    destroyed = project.tfmend("apply", "-destroy", "-auto-approve")
    assert (destroyed.returncode, project.ok("state", "list")) == (0, "")


def test_a_tripwire_blocks_a_refresh_and_lets_a_replacement_with_the_same_id_through(project):
    fixed = block(
        "time_static.d", 'rfc3339 = "2020-01-01T00:00:00Z"', AFTER, watches="terraform_data.t", lifecycle=FIRST
    )
    wire(project.use_provider("time"), requiring("time") + SOURCE + GATE + fixed).fail()
    time.sleep(1)  # the engine's clock has no finer grain
    if project.engine.endswith("terraform"):
        assert "time_static.d is stale" in project.run("refresh", "-no-color").stderr

    resumed = project.tfmend("resume", "--auto-approve")
    assert resumed.returncode == 0, resumed.stderr
    assert project.is_settled
