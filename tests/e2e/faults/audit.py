"""Judges the ledger: what is still owed, and what was replaced for no reason. Knows nothing of tfmend."""

from tests.e2e.faults.cloud import Event
from tests.e2e.faults.configs import Edge


class Audit:
    """Instances go by their `name` attribute."""

    def __init__(self, edges: list[Edge], first_release: list[Event], owed: set[str], replaced: set[str]) -> None:
        """`owed` is what the run's plan owes. `replaced` is all that an untargeted plan replaces, for any reason."""
        self.unpaid = set(owed)
        self.recreated: set[str] = set()
        self.needless: list[str] = []
        self._edges = edges
        self._may_create = set(replaced)
        self._original = {event.name: event.values for event in first_release}
        self._latest = dict(self._original)

    def observe(self, events: list[Event], healthy_ids: set[str]) -> None:
        """Take the events of one run, and the ids that state held after it."""
        for event in events:
            if event.operation == "create":
                self._created(event, in_state=event.values["id"] in healthy_ids)
            if event.operation != "delete":
                self._fire(event)

    def _created(self, event: Event, in_state: bool) -> None:
        if event.name not in self._may_create:
            self.needless.append(event.name)
        if in_state:  # an orphan or a tainted object pays nothing
            self.unpaid.discard(event.name)
            self.recreated.add(event.name)
        # If the engine never heard of the success, nobody can be blamed for a second try.
        if in_state and event.fault in (None, "sigint_after"):
            self._may_create.discard(event.name)
        else:
            self._may_create.add(event.name)

    def _fire(self, event: Event) -> None:
        created = event.operation == "create"
        for edge in (edge for edge in self._edges if edge.trigger == event.name):
            attribute = edge.attribute
            # A new object's id is unknown in the plan, so it fires even when it comes out the same.
            always = attribute is None or (created and attribute == "id")
            if always or event.values[attribute] != self._latest[event.name][attribute]:
                self.unpaid.add(edge.dependent)
                self._may_create.add(edge.dependent)
            elif created and event.values[attribute] != self._original[event.name][attribute]:
                # State may have missed the earlier create, and then the engine sees the same change twice.
                self._may_create.add(edge.dependent)
        self._latest[event.name] = event.values
