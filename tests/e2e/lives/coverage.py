"""Whether a loss lies inside what a report claims to cover. The truth about it never comes from a report."""

from collections.abc import Sequence

from tests.e2e.lives.debts import Firing, Run

_SET_BY_AN_APPLY = ("id", "result", "size", "zone", "secret", "link", "tags_all")


def recorded_in(firing: Firing, runs: Sequence[Run]) -> Run | None:
    """The run that wrote the trigger's change into the state. A replacement by the very same values has none."""

    def of_trigger(state):
        values = state.current.get(firing.trigger)
        return values and [values.get(name) for name in _SET_BY_AN_APPLY]

    later = (run for run in runs if run.number >= firing.run and firing.alters_values)
    return next((run for run in later if of_trigger(run.before) != of_trigger(run.after)), None)


def is_claimed(report: dict, addresses: set[str], run: Run) -> bool:
    """Whether the report vouches for that instance over all the serials that the run wrote."""
    coverage, first, last = report["coverage"], run.before.serial, run.after.serial
    is_unseen = any(
        addresses.intersection(span["addresses"]) and (span["from_serial"] or 0) < last and first < span["to_serial"]
        for span in coverage["unseen"]
    )
    return coverage["from_serial"] <= first and not is_unseen and addresses.isdisjoint(report["unverifiable"])
