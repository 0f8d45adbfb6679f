"""A few seeds of the fault harness. `python -m tests.e2e.faults` runs as many as you like."""

import pytest

from tests.e2e.faults.scenario import run_scenario


@pytest.mark.parametrize(
    ("seed", "failed_recoveries"),
    [
        pytest.param(4, {0}, id="script after -target"),
        pytest.param(6, {1}, id="tfmend apply fails twice"),
        # What Ctrl-C leaves undone is a race, so the second fault may find nothing to hit.
        pytest.param(9, {0, 1}, id="script after Ctrl-C is killed"),
    ],
)
def test_what_is_owed_is_replaced_and_nothing_else(engine, tmp_path, seed, failed_recoveries):
    outcome = run_scenario(seed, engine, tmp_path)

    assert outcome.problems == [], f"{outcome.story}: see {tmp_path / 'transcript.txt'}"
    # A change to the generator can leave a seed with nothing to prove. Then pick another.
    assert outcome.counts["owed"] > 0
    assert outcome.counts["failed recoveries"] in failed_recoveries
