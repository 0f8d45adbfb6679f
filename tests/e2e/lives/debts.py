"""The truth, from the provider's ledger: which instances are older than a change that fired their trigger."""

from dataclasses import dataclass, field

from tests.e2e.faults.cloud import Event, Values, handle
from tests.e2e.faults.configs import Edge
from tests.e2e.lives.states import State

_NEW_AT_EACH_CREATE = (None, "id", "revision", "result")  # unknown in the plan, so they fire even if they stay the same


@dataclass(frozen=True)
class Run:
    number: int
    events: list[Event]
    before: State
    after: State
    settings: dict[str, Values] = field(default_factory=dict)  # what the configuration asked for
    killed: bool = False


@dataclass(frozen=True)
class Firing:
    run: int
    trigger: str
    change: str  # "updated", "replaced" or "destroyed"
    alters_values: bool


class Debts:
    def __init__(self, edges: list[Edge]) -> None:
        self.unpaid: dict[str, list[Firing]] = {}
        self.excused: set[str] = set()  # not owed, but nobody can be blamed for replacing them
        self.paid_in_silence: dict[str, int] = {}  # by a run that left state's resources as they were
        self._edges = edges
        self._history: dict[str, list[Values]] = {}
        self._gone: set[str] = set()

    def owed(self, state: State) -> set[str]:
        """Leaves out the absent and the tainted, which every plan creates."""
        return (self.unpaid.keys() & state.current.keys()) - state.tainted

    def observe(self, run: Run) -> None:
        held = {handle(values) for values in run.after.current.values()}
        deleted: set[str] = set()
        for event in run.events:
            if event.operation == "update":
                self._fire(run, event, "updated")
            elif event.operation == "delete":
                deleted |= set() if event.values["skip_destroy"] else {handle(event.values)}
            elif handle(event.values) in held:  # an orphan pays nothing and fires nothing
                deleted.discard(handle(event.values))
                self._created(run, event)
        for name, history in self._history.items():
            if name not in self._gone and handle(history[-1]) not in held - deleted:
                self._destroyed(run, name)

    def _created(self, run: Run, event: Event) -> None:
        name = event.name
        paid = self.unpaid.pop(name, ())
        self.excused.discard(name)
        was_paid_in_silence = self.paid_in_silence.pop(name, None) is not None
        if (paid or was_paid_in_silence) and run.before == run.after:
            self.paid_in_silence[name] = run.number
        history = self._history.setdefault(name, [])
        same_id = history and handle(history[-1]) == handle(event.values)
        if same_id and (run.killed or event.fault not in (None, "sigint_after")):
            self.excused.add(name)  # the engine may never have heard of the success
        if history and name not in self._gone:
            self._fire(run, event, "replaced")
            return
        # A bare create fires nothing, yet a value that it changes is a fair reason to replace.
        for edge in self._watching(name) if history else ():
            if edge.attribute and event.values[edge.attribute] != history[-1][edge.attribute]:
                self.excused.add(edge.dependent)
        self._gone.discard(name)
        history.append(event.values)

    def _fire(self, run: Run, event: Event, change: str) -> None:
        history = self._history[event.name]
        old, new = history[-1], event.values
        firing = Firing(run.number, event.name, change, old != new)
        always = _NEW_AT_EACH_CREATE if change == "replaced" else (None,)
        for edge in self._watching(event.name):
            if edge.attribute in always or old[edge.attribute] != new[edge.attribute]:
                self.unpaid.setdefault(edge.dependent, []).append(firing)
        history.append(new)

    def _destroyed(self, run: Run, name: str) -> None:
        """Half a replacement. The next plan only creates the trigger, so this run is the one that fired."""
        self._gone.add(name)
        history = self._history[name]
        old, new = history[-1], history[-1] | run.settings.get(name, {})
        firing = Firing(run.number, name, "destroyed", alters_values=True)
        for edge in self._watching(name):
            if edge.attribute in _NEW_AT_EACH_CREATE or old[edge.attribute] != new[edge.attribute]:
                self.unpaid.setdefault(edge.dependent, []).append(firing)
            elif edge.attribute == "link" and old["link"]:  # only the plan knew whether it would differ
                self.excused.add(edge.dependent)

    def _watching(self, trigger: str) -> list[Edge]:
        return [edge for edge in self._edges if edge.trigger == trigger]
