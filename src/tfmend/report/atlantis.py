"""A recovery as a comment for Atlantis."""

import shlex

from tfmend.recovery.choices import without_values
from tfmend.recovery.operations import MakePlan
from tfmend.recovery.planner import Recovery
from tfmend.report.markdown import code, escaped
from tfmend.report.script import stop_message, stop_of
from tfmend.text import some_of


def atlantis_comment(recovery: Recovery, folder: str) -> str:
    """The comment that plans it. Where the script would stop, one that says so, and that Atlantis does not act on."""
    if stop := stop_of(recovery, can_push=False):
        return escaped(stop_message(recovery, stop))
    if recovery.rewinds:  # a comment cannot edit the state
        return escaped(
            f"First run `tfmend rewind` for the failed update of {some_of(recovery.rewinds)}, then ask again."
        )
    plan = next((each for each in recovery.operations if isinstance(each, MakePlan)), None)
    workspace = ("-w", recovery.place.workspace) if recovery.place.workspace else ()
    command = ("atlantis", "plan", "-d", folder, *workspace, "--")
    if recovery.invocations and not recovery.replace:  # a comment holds one command, and a plan one action
        comments = (code(shlex.join((*command, *without_values(each.flags)))) for each in recovery.invocations)
        return "Plan and apply as usual. Then comment each of these in turn, and apply its plan:\n" + "".join(
            f"\n1. {each}" for each in comments
        )
    return shlex.join((*command, *without_values(plan.flags))) if plan else ""
