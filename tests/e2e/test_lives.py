"""A few lives, and the rules that judge them. `python -m tests.e2e.lives` runs as many as you like."""

from dataclasses import replace

import pytest

from tests.e2e.faults.cloud import Event
from tests.e2e.faults.configs import Edge
from tests.e2e.lives.coverage import is_claimed, recorded_in
from tests.e2e.lives.debts import Debts, Firing, Run
from tests.e2e.lives.life import live
from tests.e2e.lives.states import State
from tests.support import require


@pytest.mark.parametrize(
    ("seed", "name", "count"),
    [
        pytest.param(82, "terraform", "healthy runs", id="a refresh fills in what the first plan left empty"),
        pytest.param(53, "tofu", "healthy runs", id="a password is replaced along with an argument"),
        pytest.param(75, "tofu", "reports", id="an abandoned plan, then a release and a move with no log"),
        pytest.param(139, "tofu", "reports", id="a rule on an argument that is never set"),
        pytest.param(186, "terraform", "reports", id="a guarded run saves what a killed one had changed"),
        pytest.param(77, "tofu", "losses", id="another's run between two guarded ones"),
    ],
)
def test_no_all_clear_or_alarm_is_false_and_nothing_needless_is_proposed(seed, name, count, tmp_path):
    life = live(seed, require(name), tmp_path)

    assert [*map(str, life.problems), *life.alarms] == [], f"{life.story}: see {tmp_path}"
    assert life.counts[count] > 0  # a change to the generator can leave a seed with nothing to prove


def thing(name, id, **values):
    return {"name": name, "id": id, "size": "1", "zone": "1", "link": None, "skip_destroy": None} | values


def state(*objects):
    return State({values["name"]: values for values in objects})


TRIGGER, DEPENDENT = thing("t", "t-1"), thing("d", "d-1")
RESIZED, NEW_TRIGGER, NEW_DEPENDENT = TRIGGER | {"size": "2"}, thing("t", "t-2"), thing("d", "d-2")


class History:
    """`d` watches `t`, and a first run has created both."""

    def __init__(self, attribute=None, trigger=TRIGGER, dependent=DEPENDENT):
        self.debts, self.state, self.runs = Debts([Edge("d", "t", attribute)]), State(), 0
        self.run([("create", trigger), ("create", dependent)], leaves=[trigger, dependent])

    def run(self, operations, leaves, fault=None, **details):
        """Return what is owed afterwards. The fault is the last operation's."""
        events = [Event(operation, values, None) for operation, values in operations]
        events[-1] = replace(events[-1], fault=fault)
        before, self.state = self.state, state(*leaves)
        self.debts.observe(Run(self.runs, events, before, self.state, **details))
        self.runs += 1
        return self.debts.owed(self.state)


@pytest.mark.parametrize(("attribute", "owed"), [(None, {"d"}), ("size", {"d"}), ("zone", set()), ("id", set())])
def test_an_update_fires_only_the_references_that_it_changes(attribute, owed):
    assert History(attribute).run([("update", RESIZED)], leaves=[RESIZED, DEPENDENT]) == owed


@pytest.mark.parametrize(("attribute", "owed"), [(None, {"d"}), ("id", {"d"}), ("size", set())])
def test_a_replacement_fires_its_id_even_if_that_stays_the_same(attribute, owed):
    assert History(attribute).run([("delete", TRIGGER), ("create", TRIGGER)], leaves=[TRIGGER, DEPENDENT]) == owed


def test_an_update_that_state_missed_still_fires():
    assert History().run([("update", RESIZED)], leaves=[TRIGGER, DEPENDENT], fault="done_but_errored") == {"d"}


def test_an_orphan_fires_nothing():
    assert History().run([("create", NEW_TRIGGER)], leaves=[TRIGGER, DEPENDENT], fault="done_but_errored") == set()


def test_only_an_object_that_state_holds_pays():
    history = History()
    history.run([("update", RESIZED)], leaves=[RESIZED, DEPENDENT])

    assert history.run([("create", thing("d", "orphan"))], leaves=[RESIZED, DEPENDENT]) == {"d"}
    assert history.run([("create", NEW_DEPENDENT)], leaves=[RESIZED, NEW_DEPENDENT]) == set()


def test_an_orphan_with_the_constant_id_of_a_password_pays_nothing():
    old, orphan = thing("d", "none", result="old"), thing("d", "none", result="new")

    assert History(dependent=old).run([("update", RESIZED), ("create", orphan)], leaves=[RESIZED, old]) == {"d"}


@pytest.mark.parametrize(("attribute", "owed"), [(None, {"d"}), ("zone", {"d"}), ("size", set())])
def test_half_a_replacement_fires_what_the_whole_would(attribute, owed):
    history = History(attribute)

    assert history.run([("delete", TRIGGER)], leaves=[DEPENDENT], settings={"t": {"zone": "2"}}) == owed


def test_a_bare_create_fires_nothing():
    history, bigger = History("size"), NEW_TRIGGER | {"size": "2"}
    history.run([("delete", TRIGGER)], leaves=[DEPENDENT])

    assert history.run([("create", bigger)], leaves=[bigger, DEPENDENT]) == set()
    assert history.debts.excused == {"d"}


@pytest.mark.parametrize(("fault", "excused"), [(None, set()), ("done_but_errored", {"d"})])
def test_a_traceless_success_that_the_engine_missed_excuses_a_second_try(fault, excused):
    history = History()

    assert history.run([("update", RESIZED), ("create", DEPENDENT)], leaves=[RESIZED, DEPENDENT], fault=fault) == set()
    assert history.debts.excused == excused


@pytest.mark.parametrize(("new", "silent"), [(DEPENDENT, {"d": 2}), (NEW_DEPENDENT, {})])
def test_a_payment_is_silent_when_state_is_as_it_was(new, silent):
    history = History()
    history.run([("update", RESIZED)], leaves=[RESIZED, DEPENDENT])
    history.run([("create", new)], leaves=[RESIZED, new])

    assert history.debts.paid_in_silence == silent


OLD, NEW = replace(state(TRIGGER, DEPENDENT), serial=4), replace(state(RESIZED, DEPENDENT), serial=6)
UPDATE = Firing(run=2, trigger="t", change="updated", alters_values=True)


def test_a_change_that_state_missed_is_recorded_by_the_next_refresh():
    runs = [Run(1, [], NEW, OLD), Run(2, [], OLD, OLD), Run(3, [], OLD, NEW)]
    assert (recorded_in(UPDATE, runs), recorded_in(UPDATE, runs[:2])) == (runs[2], None)


@pytest.mark.parametrize(
    ("since", "span", "unverifiable", "claimed"),
    [
        (4, None, [], True),
        (6, None, [], False),
        (0, (1, 4, "d"), [], True),
        (0, (None, 6, "d"), [], False),
        (0, (4, 9, "other"), [], True),
        (0, None, ["d"], False),
    ],
)
def test_a_report_claims_all_that_it_does_not_leave_out(since, span, unverifiable, claimed):
    unseen = [{"from_serial": span[0], "to_serial": span[1], "addresses": [span[2]]}] if span else []
    report = {"coverage": {"from_serial": since, "unseen": unseen}, "unverifiable": unverifiable}
    assert is_claimed(report, {"d"}, Run(2, [], OLD, NEW)) == claimed
