"""The sentence for each thing that a failed apply can leave behind. failures/kinds.py says how to add one."""

from enum import StrEnum

from tfmend.failures.kinds import Leftover, LeftoverKind, Situation
from tfmend.text import shorten, some_of

_SERIALS = "{0} has serial {2}, and the backend ({1}) has {3}."
_DEPOSED = "The next apply deletes its deposed object ({all})."
# {0}, {1} and so on are the leftover's `facts`, and {all} lists them all. The sentences for a lock that is surely held
# start with a space or are empty, since `describe` puts "The state is locked." before them.
_WORDS = {
    Situation.LOCK_HELD: "",
    Situation.LOCK_WITHOUT_ID: (
        " The log does not give the lock's id. `tfmend resume` finds it and prints --unlock ID, and any plan's error "
        "has it for `force-unlock ID`."
    ),
    Situation.LOCK_MAY_BE_HELD: (
        "The log just stops, and a killed run keeps its lock. If a plan fails on that, its error gives the id for "
        "`force-unlock ID`."
    ),
    Situation.LOCAL_LOCK: " A lock on a local state file ends with its process, and force-unlock does not apply to it.",
    Situation.STATE_AHEAD: f"{_SERIALS} The backend's copy is behind it.",
    Situation.STATE_FORKED: (
        f"{_SERIALS} They have forked, so neither can simply replace the other: merge them by import."
    ),
    Situation.STATE_NOT_COMPARABLE: "{0} differs from {1}, which shows no lineage or serial to compare.",
    Situation.BACKEND_NOT_SEEN: "The backend's copy is not among the evidence, so check that it lacks what {0} holds.",
    Situation.STATE_NOT_FOUND: (
        "The run could not save its state. Get errored.tfstate from the folder where it ran; "
        "if that could not be written either, the state is printed in the log."
    ),
    Situation.DESTROYED: "It was destroyed and not created again.",
    Situation.CREATED_NOT_SAVED: "The log shows it created, but the state lacks it.",
    Situation.CREATED_STATE_MISSING: "The log shows it created. If errored.tfstate is gone, state may lack it.",
    Situation.NAME_TAKEN: (
        "An object with its name exists already. Check who owns it: if another state or team does, choose another name."
    ),
    Situation.CREATE_IN_FLIGHT: "Its create was in flight when the run ended, so it may exist outside the state.",
    Situation.MAY_HAVE_BEGUN: (
        "Its create was approved, and the run that locked the state left no log, so it may exist outside the state."
    ),
    Situation.MAYBE_CREATED_TWICE: (
        "An earlier run may have created it too, and did not record that. "
        "Once you have looked, `tfmend accept ADDRESS` ends this."
    ),
    Situation.PROVISIONER_FAILED: "Its provisioner did not finish, so it is tainted, and only half set up.",
    Situation.CREATE_FAILED: (
        "Its create failed after the object existed, so the next apply replaces it. It may be healthy by now."
    ),
    Situation.CREATE_TIMED_OUT: (
        "Its create only timed out, so it may be healthy by now. It is tainted, so a plain apply replaces it."
    ),
    Situation.DEPOSED: _DEPOSED,
    Situation.DEPOSED_TWIN: (
        f"{_DEPOSED} That has the same id as the current object, so deleting it may delete the live one."
    ),
    Situation.SAVED_UPDATE: "Its update failed, but the state may have the new {all}. A plan may show no change there.",
    Situation.OUTPUT_AHEAD: (
        "The output {0} has the value of its update, which was not made. "
        "What reads that output, such as another state, is ahead of the object until this plan is finished."
    ),
}


def describe(leftover: Leftover) -> str:
    """The sentences that describe this leftover. They do not name its address, so the caller must."""
    facts = leftover.facts
    text = _WORDS[leftover.situation].format(*facts, all=some_of(facts, 8) if facts else "values")
    if leftover.kind is LeftoverKind.LOCK and leftover.situation is not Situation.LOCK_MAY_BE_HELD:
        return "The state is locked" + (f" by {facts[0]} since {facts[1]} UTC." if facts else ".") + text
    if leftover.kind is LeftoverKind.ORPHAN and (
        id_ := facts[0] if facts else not leftover.handle and leftover.logged_id
    ):
        text += f" Its id is {shorten(str(id_), 300)}."
    if leftover.address_is_taken:
        text += " Its address is taken in state, so it cannot be imported there: delete it if it is a stray."
    return text


class HowKnown(StrEnum):
    """How tfmend knows that an object is, or may be, outside the state. The JSON report prints the values."""

    CREATED = "created"
    ALREADY_EXISTS = "already_exists"
    IN_FLIGHT = "in_flight"
    NO_LOG = "no_log"
    CREATED_TWICE = "created_twice"


HOW_KNOWN = {
    Situation.CREATED_NOT_SAVED: HowKnown.CREATED,
    Situation.CREATED_STATE_MISSING: HowKnown.CREATED,
    Situation.NAME_TAKEN: HowKnown.ALREADY_EXISTS,
    Situation.CREATE_IN_FLIGHT: HowKnown.IN_FLIGHT,
    Situation.MAY_HAVE_BEGUN: HowKnown.NO_LOG,
    Situation.MAYBE_CREATED_TWICE: HowKnown.CREATED_TWICE,
}
