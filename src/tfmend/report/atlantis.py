"""A recovery as a comment for Atlantis."""

import shlex

from tfmend.recovery.operations import MakePlan
from tfmend.recovery.planner import Recovery
from tfmend.report.markdown import escaped
from tfmend.report.script import stop_message, stop_of


def atlantis_comment(recovery: Recovery, folder: str) -> str:
    """Where the script would stop, a comment that says so, and that Atlantis does not act on."""
    if stop := stop_of(recovery, can_push=False):
        return escaped(stop_message(recovery, stop))
    plan = next((each for each in recovery.operations if isinstance(each, MakePlan)), None)
    workspace = ("-w", recovery.place.workspace) if recovery.place.workspace else ()
    return shlex.join(("atlantis", "plan", "-d", folder, *workspace, "--", *plan.flags)) if plan else ""
