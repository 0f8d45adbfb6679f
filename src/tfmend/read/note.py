"""The note: a root output in which tfmend writes down what a failed apply left unfinished.

The state is the only thing that every runner and laptop shares. With the note in it, any engine's next plan prints:

    Changes to Outputs:
      - tfmend_unfinished = {
          - read_me = "An apply stopped halfway. Run `tfmend resume`, ..."
          - replace = [
              - "aws_api_gateway_deployment.orders",
            ]

A plan prints the whole of an output's value, and none of its type. So the value holds only what a person should read,
and the full record, which can name thousands of instances, is the name of an attribute in the type of `details`.
"""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import Any, Literal

import msgspec
from msgspec import Struct

from tfmend.read.actions import ActionCall, Invocation
from tfmend.read.address import Address, parse_action, parse_address

NOTE = "tfmend_unfinished"
FORMAT_VERSION = 1
MAX_SHOWN = 10
"""How many addresses of each kind a plan prints."""

NotedVerdict = Literal["lost", "at_risk", "unknown", "pending"]
"""The values of `Verdict` in core/verdicts.py, except "done": finished work is not listed."""
NotedStep = Literal[
    "create", "update", "delete", "delete_deposed", "create_done", "update_done", "delete_done", "delete_deposed_done"
]
"""An operation on one object. Without the suffix `_done`, the operation began and was not seen to finish."""


class NotedReplacement(Struct, frozen=True, omit_defaults=True):
    """A replacement that an apply should have made and did not."""

    address: Address
    verdict: NotedVerdict
    origin: Literal["triggered", "requested", "dropped", "untargeted", "not_shown", "half_built", "unrecognised"]
    """Why the replacement was expected. `Origin` in core/expected.py explains each value."""
    triggers: tuple[Address, ...] = ()
    id: str = ""
    """A digest of the old object's id. Empty if the object has no id, or if the id holds a secret."""
    id_is_generated: bool = False
    """Whether the provider generates the id, so that a replacement is sure to change it."""
    trigger_is_unchanged: bool = False
    """The state did not show the trigger's change yet, so a rollback would leave nothing to replace."""


class NotedUpdate(Struct, frozen=True, omit_defaults=True):
    """An update that failed, although the state may hold its new values."""

    address: Address
    verdict: NotedVerdict
    attributes: tuple[str, ...] = ()
    id: str = ""
    """A digest of the object's id, as in `NotedReplacement`."""
    was_refused: bool = False
    """The error proves that the update had no effect on the real object."""
    is_rewound: bool = False
    """tfmend has put the old values back in the state, so that the next plan shows the update again."""


class NotedAction(Struct, frozen=True):
    """A planned action that did not run to its end, or may not have."""

    invocation: Invocation
    action_call: ActionCall = msgspec.field(name="callee")
    verdict: NotedVerdict


class NotedOrphan(Struct, frozen=True):
    """An instance whose object may exist outside the state."""

    address: Address
    situation: Literal["created_not_saved", "name_taken", "create_in_flight", "maybe_created_twice"]


class Note(Struct, frozen=True, omit_defaults=True):
    """The full record in the note. The field names here and in the `Noted...` classes are stored in users' states."""

    serial: int
    """The state's serial once the note is written. A higher serial means that the state has been written since."""
    first_serial: int
    """From this serial up to `serial`, the state was written only by the runs that the note describes."""
    plan: str = ""
    """The digest of the approved plan. Empty if tfmend had only a log, or if the state had changed since that apply."""
    is_unfinished: bool = False
    """Whether the last apply failed, be it of the approved plan or of a new plan with the remaining work."""
    steps: tuple[tuple[Address, tuple[NotedStep, ...]], ...] = ()
    """For each instance, the operations that those applies began, and whether the state holds their result."""
    has_every_step: bool = False
    """Whether `steps` is complete, so that an operation that is not listed never began."""
    known_plans: tuple[str, ...] = ()
    """The digests of the plans whose losses are all listed here."""
    replacements: tuple[NotedReplacement, ...] = ()
    updates: tuple[NotedUpdate, ...] = ()
    actions: tuple[NotedAction, ...] = ()
    orphans: tuple[NotedOrphan, ...] = ()
    timed_out: tuple[Address, ...] = ()
    """The objects that are tainted only because their create timed out."""

    @property
    def has_a_loss(self) -> bool:
        """Whether the note lists work that an ordinary plan will not, or may not, bring back."""
        return any(_needing_attention(self).values())

    def addresses(self) -> Iterator[Address]:
        """Every address that the note holds."""
        yield from (address for address, _ in self.steps)
        yield from (
            address for replacement in self.replacements for address in (replacement.address, *replacement.triggers)
        )
        yield from (update.address for update in self.updates)
        yield from (orphan.address for orphan in self.orphans)
        yield from self.timed_out
        for action in self.actions:
            yield from filter(None, (action.invocation.action, action.invocation.trigger, *action.action_call))


class UnreadableNote(Enum):
    """Why an output that has the note's name could not be read as a note."""

    DAMAGED = auto()
    LATER_FORMAT = auto()


def read_note(value: Any, type_: Any) -> Note | UnreadableNote:
    """The note in a state's output, given the output's value and type."""
    match value, type_:
        case {"format_version": int(version)}, _ if version > FORMAT_VERSION:
            return UnreadableNote.LATER_FORMAT
        case {"format_version": 1, "serial": serial}, ["object", {"details": ["object", dict(details)]}]:
            try:
                note = msgspec.json.decode("".join(details), type=Note)
                if note.serial == serial and all(map(_is_well_formed, note.addresses())):
                    return note
            except (ValueError, msgspec.MsgspecError):
                pass
    return UnreadableNote.DAMAGED


def _is_well_formed(address: Address) -> bool:
    return (parse_action if address.is_action else parse_address)(str(address)) == address


def as_output(note: Note) -> dict[str, Any]:
    """The note as an entry of a state file's `outputs`."""
    lists = {name: _shortened(addresses) for name, addresses in _needing_attention(note).items() if addresses}
    how = ", or apply with -replace for each address under `replace`" if "replace" in lists else ""
    value = {
        "details": None,
        "format_version": FORMAT_VERSION,
        "read_me": f"An apply stopped halfway. Run `tfmend resume`{how}.",
        "serial": note.serial,
        **lists,
    }
    types = {
        "details": ["object", {msgspec.json.encode(note).decode(): "bool"}],
        "format_version": "number",
        "read_me": "string",
        "serial": "number",
        **{name: ["list", "string"] for name in lists},
    }
    return {"value": value, "type": ["object", types]}


def _needing_attention(note: Note) -> dict[str, list[object]]:
    """The lists that a plan prints for a person to read, by their names in the output's value."""
    lost = ("lost", "at_risk")
    return {
        "replace": [replacement.address for replacement in note.replacements if replacement.verdict in lost],
        "update_again": [update.address for update in note.updates if update.verdict in lost],
        "invoke": [action.action_call for action in note.actions if action.verdict in lost],
        "unknown": [
            *(replacement.address for replacement in note.replacements if replacement.verdict == "unknown"),
            *(update.address for update in note.updates if update.verdict == "unknown"),
            *(action.action_call for action in note.actions if action.verdict == "unknown"),
        ],
    }


def _shortened(addresses: Sequence[object]) -> list[str]:
    names = list(dict.fromkeys(map(str, addresses)))
    rest = [f"and {len(names) - MAX_SHOWN:,} more, which `tfmend analyze` lists"] if len(names) > MAX_SHOWN else []
    return [*names[:MAX_SHOWN], *rest]
