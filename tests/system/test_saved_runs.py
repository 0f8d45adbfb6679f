from tests.support import FIXTURES
from tfmend.system.store import SavedRun


def test_a_wrappers_retry_does_not_hide_the_run_that_did_the_work(tmp_path):
    first = (FIXTURES / "stranded-workers" / "apply.log").read_bytes()
    kept = SavedRun(tmp_path)
    kept.logs[0].write_bytes(first + b"\nInitializing the backend...\n")
    kept.logs[1].write_bytes(b"\nError: Saved plan is stale\n")

    assert kept.run().operations
