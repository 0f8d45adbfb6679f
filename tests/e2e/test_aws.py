"""A few seeds on the real AWS provider. `python -m tests.e2e.aws` and `tests.e2e.aws.kills` run as many as you like."""

import pytest

from tests.e2e.aws import kills
from tests.e2e.aws.provider import find_provider
from tests.e2e.aws.routes import engine_of, run_seed
from tests.support import require


def require_the_provider(seed):
    if not find_provider(require(engine_of(seed))):
        require("terraform-provider-aws")


@pytest.mark.parametrize(("seed", "route"), [(8, "retry"), (4, "new commit"), (7, "old job")])
def test_the_approved_plan_is_finished_and_nothing_else_is_done(tmp_path, seed, route):
    require_the_provider(seed)

    outcome = run_seed(seed, tmp_path)

    assert outcome.problems == [], f"{outcome.story}: see {tmp_path / 'transcript.txt'}"
    assert outcome.counts[route] == 1
    assert outcome.counts["calls hit"] > 0


@pytest.mark.parametrize(("seed", "disaster"), [(0, "kill"), (9, "expired credentials")])
def test_nothing_unproven_is_adopted_and_nothing_is_made_twice(tmp_path, seed, disaster):
    require_the_provider(seed)

    outcome = kills.run_seed(seed, tmp_path)

    # Which creates are under way depends on timing, so the seed may end with an object that cannot be imported.
    assert outcome.problems == [], f"{outcome.story}: see {tmp_path / 'transcript.txt'}"
    assert outcome.counts[disaster] == 1
    assert outcome.counts[kills.FINISHED] + outcome.counts[kills.CANNOT_IMPORT] == 1, outcome.story
