"""The objects behind the `faulty` provider, the faults that hit them, and the ledger of what really happened."""

import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from signal import SIGINT, SIGKILL

Values = dict[str, object]

_SIGNALS = ("sigint_before", "sigint_after", "sigkill_before", "sigkill_after")
FAULT_KINDS = {
    "create": ("rejected", "partial", "done_but_errored", *_SIGNALS),
    "update": ("rejected", "saved_not_done", "done_but_errored", *_SIGNALS),
    "delete": ("rejected", *_SIGNALS),
}
SAVED_KINDS = ("saved_not_done", "denied_and_saved", "throttled_and_saved", "done_and_saved")
"""An update that fails and gives state its new values, as on the older SDK."""
_NO_EFFECT = ("throttled", "rejected", *SAVED_KINDS[:3], "sigint_before", "sigkill_before")
_RETURNS_NEW_VALUES = (None, "partial", *SAVED_KINDS, "sigint_after")
_CAUSES = {"throttled": "ThrottlingException: Rate exceeded", "denied": "AccessDenied: not authorized"}


@dataclass(frozen=True)
class Fault:
    operation: str
    kind: str
    name: str | None = None  # None hits the first object to reach the operation


@dataclass(frozen=True)
class Event:
    """An operation that took effect. `values` are the object's afterwards, or its last ones for a delete."""

    operation: str
    values: Values
    fault: str | None
    account: str | None = None

    @property
    def name(self) -> str:
        return self.values["name"]


def handle(values: Values) -> str:
    """What the cloud knows an object by. Every password has the same id."""
    return values.get("result") or values["id"]


def fault_among(rng: Random, operations: list[tuple[str, str | None]]) -> Fault:
    """A fault for one of these (operation, name) pairs."""
    # A failed delete seldom loses anything.
    weights = [1 if operation == "delete" else 3 for operation, _ in operations]
    operation, name = rng.choices(operations, weights)[0]
    kinds = FAULT_KINDS[operation]
    return Fault(operation, rng.choices(kinds, [1 if "sig" in kind else 2 for kind in kinds])[0], name)


class Cloud:
    def __init__(self, rewrites_tier: bool = False) -> None:
        self.rewrites_tier = rewrites_tier
        self.objects: dict[str, Values] = {}
        self.ledger: list[Event] = []
        self.account: str | None = None  # as the provider was last configured
        self.unreadable: tuple[str, ...] = ()  # a refresh leaves these as state has them
        self.fault: Fault | None = None  # goes back to None once it has hit
        self.signal_engine: Callable[[int], None] | None = None
        self.before_a_run: Callable[[], None] = lambda: None
        self.stop_requested = threading.Event()
        self._one_at_a_time = threading.Lock()

    def apply(
        self, prior: Values | None, planned: Values | None, engine_alive: Callable[[], bool]
    ) -> tuple[Values | None, str | None]:
        """Return the values for state, and the error if there is one."""
        operation = "create" if prior is None else "delete" if planned is None else "update"
        with self._one_at_a_time:
            if not engine_alive():
                return prior, "context canceled"
            values = planned or prior
            kind = self._take_fault(operation, values["name"])
            new = planned and _with_computed(planned, operation)
            new = new and new | {"tier": self.tier_as_saved(new["tier"])}
            if kind not in _NO_EFFECT:
                if new:
                    self.objects[handle(new)] = new | self._not_sent(prior, new)
                elif not prior["skip_destroy"]:
                    self.objects.pop(handle(prior), None)
                self.ledger.append(Event(operation, new or prior, kind, self.account))
            if kind in _SIGNALS:
                self._signal(SIGINT if kind.startswith("sigint") else SIGKILL)
        # Real APIs echo requests in their errors, secrets included.
        cause = "context canceled" if kind in _SIGNALS else f"InternalError: request with {values['secret']} failed"
        cause = _CAUSES.get((kind or "").removesuffix("_and_saved"), cause)
        error = None if kind in (None, "sigint_after") else f"{operation}: {cause}"
        return (new if kind in _RETURNS_NEW_VALUES else prior), error

    def tier_as_saved(self, planned: str | None) -> str | None:
        return (planned or "standard").upper() if self.rewrites_tier else planned

    def _not_sent(self, prior: Values | None, new: Values) -> Values:
        """As with a real provider, an update leaves out a write-only value that state already has."""
        real = self.objects.get(handle(new))
        return {name: real[name] for name in self.unreadable if prior and real and prior[name] == new[name]}

    def _take_fault(self, operation: str, name: str) -> str | None:
        fault = self.fault
        if not fault or fault.operation != operation or fault.name not in (None, name):
            return None
        self.fault = None
        return fault.kind

    def _signal(self, number: int) -> None:
        time.sleep(0.5)  # lets the engine log the earlier operations, so that only this one is in doubt
        self.stop_requested.clear()
        self.signal_engine(number)
        # After a kill, this is the time that queued calls get to notice that the engine is gone.
        self.stop_requested.wait(10 if number == SIGINT else 0.5)


def _with_computed(planned: Values, operation: str) -> Values:
    values = dict(planned)
    is_vm = "revision" in values
    if is_vm:
        values["revision"] = uuid.uuid4().hex[:8]
    if operation == "create" and "result" in values:
        values |= {"id": "none", "result": f"pw-{uuid.uuid4().hex[:16]}"}
    elif operation == "create":
        values["id"] = f"vm-{uuid.uuid4().hex[:12]}" if is_vm else values["name"]
    return values
