"""The words for what there is to say about the evidence."""

import shlex
from collections.abc import Iterable, Sequence

from tfmend.evidence.remarks import NoteKind, Remark
from tfmend.text import some_of

_NO_PLAN = "There is no plan, and {source} does not print one, so a lost -replace cannot be seen"
_PASS_A_PLAN = "Pass --plan, or the output of plan with --log."
_FOUND_DAMAGE = "{source} found a tainted or deposed object, so an earlier run failed."
_OR_ACCEPT = "If you know that nothing was lost, run `{accept}`."
_SETTLE_GAP = f"Give `tfmend analyze` that log with --log, or run `tfmend audit`. {_OR_ACCEPT}"
_WORDS = {
    NoteKind.NO_STATE: "There is no state. Pass --state, or run this in the initialised folder.",
    NoteKind.NO_RUN: "There is neither a plan nor a log. Pass --plan, --log or both, or run `tfmend audit`.",
    NoteKind.NO_PLAN: f"{_NO_PLAN}. {_PASS_A_PLAN}",
    NoteKind.NO_PLAN_OR_CONFIG: f"{_NO_PLAN}, nor any trigger without the configuration. {_PASS_A_PLAN}",
    NoteKind.PLAN_NOT_WHOLE: "The plan printed in {source} is not whole. Pass the saved plan with --plan.",
    NoteKind.PARTIAL_PLAN_WITHOUT_CONFIG: (
        "{source} leaves instances out, and only the configuration shows which are owed. Pass --config."
    ),
    NoteKind.TRIGGERS_UNREAD: "The triggers of {subjects} could not be read, and {source} leaves them out.",
    NoteKind.TRIGGER_NOT_UNDERSTOOD: (
        "{source} mentions replace_triggered_by where no address could be read. Pass the saved plan with --plan, "
        "or the log as the engine wrote it."
    ),
    NoteKind.ACTIONS_NOT_SHOWN: (
        "{source} does not show which actions were planned for {subjects}, so one that never began cannot be seen. "
        f"{_PASS_A_PLAN}"
    ),
    NoteKind.GAP_WITHOUT_START: (
        "Nothing ties {source} to the present state, and a log does not hold the state that it left, so the triggers "
        f"of {{subjects}} may have fired since. `tfmend audit` can tell from the state's past versions. {_OR_ACCEPT}"
    ),
    NoteKind.GAP_WITHOUT_RULES: (
        "The state has changed since {source}, and the configuration that says what is triggered could not be read. "
        "Pass --config."
    ),
    NoteKind.BEGINS_LATE_WITHOUT_RULES: f"{_FOUND_DAMAGE} Pass its log with --log, and the root module with --config.",
    NoteKind.BEGINS_LATE: (
        "A tainted or deposed object shows that an earlier run failed. It may have lost the replacement of {subjects}. "
        f"{_SETTLE_GAP}"
    ),
    NoteKind.NO_OLDER_VERSION: (
        "{source} has no older version of this state. Turn on versioning, or pass a folder of saved versions with "
        "--history."
    ),
    NoteKind.VERSION_UNREADABLE: "A version could not be read. {source}",
    NoteKind.RULES_UNREAD: (
        "The triggers of {subjects} could not be read. Run init, or fix the block that a note names."
    ),
    NoteKind.NOTE_DAMAGED: (
        "The output tfmend_unfinished in {source} is damaged. It is the note of an apply that stopped halfway, so "
        "something may be lost. Read it with `terraform output`. Once that is dealt with, `{accept}` removes it."
    ),
    NoteKind.NOTE_OF_LATER_FORMAT: (
        "The output tfmend_unfinished in {source} is the note of an apply that stopped halfway, and a later tfmend "
        "wrote it. Upgrade tfmend to read it."
    ),
    NoteKind.ONLY_THE_NOTE: (
        "The note in the state tells what the failed apply did, but not why it failed. For that, pass its --log."
    ),
    NoteKind.NEW_LINEAGE: "{source} is of another lineage, so the history of this state begins after it.",
    NoteKind.ROLLED_BACK: (
        "Left out the versions that {source} does not descend from. The state was rolled back by a push, or that copy "
        "is old."
    ),
    NoteKind.MAYBE_ROLLED_BACK: "The state came back to exactly what {source} holds, perhaps by a push.",
    NoteKind.STATE_NOT_PULLED: "The state could not be pulled. {source}",
    NoteKind.LEFT_OUT_FILE: "Left out {source}.",
    NoteKind.NEVER_APPLIED: "Left out {source}: later evidence shows that it was never applied.",
    NoteKind.EARLIER_FAILURE: f"{_FOUND_DAMAGE} No dependent that waited for it is in doubt.",
    NoteKind.UNDONE: "The state was restored from before a kept run, so it lacks what that run really did.",
    NoteKind.OTHER_STATE: "Still open in {source}: {subjects}. If that state is gone, delete that folder.",
    NoteKind.CLEARED: "The last run through tfmend left nothing owed, and the state has not changed since.",
    NoteKind.NO_LOG: "There is no log of applying {source}, so the cause is unknown and verdicts are less sure.",
    NoteKind.MAYBE_NEVER_APPLIED: (
        "The state has not changed since {source} was made. If it was never applied, it lost nothing: delete it."
    ),
    NoteKind.LOG_HAS_NO_ENDING: (
        "{source} has no ending: the run was killed, the log was cut short, or it lacks stderr. "
        "Its silence proves nothing."
    ),
    NoteKind.LOG_HAS_HOLES: "Lines are missing or masked in {source}. Its silence proves nothing.",
    NoteKind.LOG_HAS_NO_PROGRESS: (
        "{source} has no progress lines (-concise, or only stderr). Its silence proves nothing."
    ),
    NoteKind.UNKNOWN_ACTION: "{source} has an action that this tfmend does not know, on {subjects}.",
    NoteKind.TRIGGERS_GUESSED: (
        "There is no configuration, so triggers are guessed from state's dependencies. Pass --config."
    ),
    NoteKind.MODULE_UNREAD: "In the configuration, {source}.",
    NoteKind.BLOCK_UNREAD: "In the configuration, the block at {source} could not be parsed.",
    NoteKind.RULE_MISSING: (
        "The configuration has no replace_triggered_by for {subjects}, which the plan triggers. Has it changed since?"
    ),
    NoteKind.TRIGGER_ONLY_CREATED: (
        "{source} was planned as a create, and this engine does not fire replace_triggered_by on a create. "
        "If it was created again after being lost, decide whether {subjects} should be replaced too."
    ),
}


# With these, nothing is wrong but the evidence, and more of it may never come.
_ENDED_BY_ACCEPT = (
    *(NoteKind.NO_PLAN, NoteKind.NO_PLAN_OR_CONFIG, NoteKind.PLAN_NOT_WHOLE, NoteKind.PARTIAL_PLAN_WITHOUT_CONFIG),
    *(NoteKind.TRIGGERS_UNREAD, NoteKind.TRIGGER_NOT_UNDERSTOOD, NoteKind.ACTIONS_NOT_SHOWN),
    *(NoteKind.GAP_WITHOUT_RULES, NoteKind.BEGINS_LATE_WITHOUT_RULES),
)


def sentences(remarks: Iterable[Remark], evidence_flags: Sequence[str] = ()) -> list[str]:
    accept, said = shlex.join(("tfmend", "accept", *evidence_flags)), []
    for each in remarks:
        words = f"{_WORDS[each.kind]} {_OR_ACCEPT}" if each.kind in _ENDED_BY_ACCEPT else _WORDS[each.kind]
        said.append(words.format(source=each.source, subjects=some_of(each.subjects), accept=accept))
    return list(dict.fromkeys(said))
