"""Three seeds on the real AWS provider. `python -m tests.e2e.aws` runs as many as you like."""

import pytest

from tests.e2e.aws.provider import find_provider
from tests.e2e.aws.routes import engine_of, run_seed
from tests.support import require


@pytest.mark.parametrize(("seed", "route"), [(8, "retry"), (4, "new commit"), (7, "old job")])
def test_the_approved_plan_is_finished_and_nothing_else_is_done(tmp_path, seed, route):
    if not find_provider(require(engine_of(seed))):
        require("terraform-provider-aws")

    outcome = run_seed(seed, tmp_path)

    assert outcome.problems == [], f"{outcome.story}: see {tmp_path / 'transcript.txt'}"
    assert outcome.counts[route] == 1
    assert outcome.counts["calls hit"] > 0
