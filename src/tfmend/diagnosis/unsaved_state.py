"""Whether the backend lacks what a run did."""

from collections.abc import Iterator

from tfmend.diagnosis.model import Leftover, Situation
from tfmend.evidence.formats import ERRORED_STATE
from tfmend.timeline.progress import logged
from tfmend.timeline.records import Evidence


def unsaved_state(evidence: Evidence) -> Iterator[Leftover]:
    state, backend = evidence.state, evidence.stale_backend
    if state and backend:
        facts = (state.source, backend.source, state.serial, backend.serial)
        if backend.serial is None:
            yield Leftover(Situation.STATE_NOT_COMPARABLE, facts=facts)
        elif (state.serial or 0) > backend.serial or backend.is_unwritten:
            yield Leftover(Situation.STATE_AHEAD, handle=state.source, facts=facts)
        else:
            yield Leftover(Situation.STATE_FORKED, facts=facts)
    elif state and state.source.endswith(ERRORED_STATE):
        yield Leftover(Situation.BACKEND_NOT_SEEN, facts=(state.source,))
    elif not evidence.is_settled and _last_write_is_missing(evidence):
        yield Leftover(Situation.STATE_NOT_FOUND)


def _last_write_is_missing(evidence: Evidence) -> bool:
    last, state = next((each for each in reversed(evidence.attempts) if each.run), None), evidence.state
    if not (last and last.run and last.run.state_write_failed) or last.run.state_recovered:
        return False
    # It may have been pushed since. A snapshot from halfway does not count.
    return not (state and {each.is_shown_by(state) for each in logged(last)} - {None} == {True})
