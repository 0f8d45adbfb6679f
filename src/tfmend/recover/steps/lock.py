"""Finding out who holds the state's lock, and releasing it."""

from collections.abc import Sequence

from tfmend.errors import ExplainedStopError
from tfmend.failures.kinds import Leftover, LeftoverKind
from tfmend.incident.load import Incident
from tfmend.read.log.run import Run
from tfmend.recover.planning.choices import flag_name
from tfmend.recover.workspace import Workspace
from tfmend.report import after_a_kill
from tfmend.report.spinner import doing
from tfmend.system.store import SavedRun


def probe_the_lock(workspace: Workspace, live: Incident, flags: Sequence[str] = ()) -> Run:
    """Ask for the state's lock. Returns the engine's run, whose error describes the lock if somebody holds it.

    The probe untaints a resource that does not exist, which takes the lock and changes nothing. Of the user's `flags`,
    -lock and -lock-timeout count.
    """
    scratch, engine = SavedRun(workspace.writer.scratch), workspace.engine.without_cli_args().without_step_outputs()
    on_locking = (flag for flag in flags if flag_name(flag) in ("lock", "lock-timeout") and "=" in flag)
    argv = live.place.engine("untaint", "-no-color", "-allow-missing", *on_locking)
    with doing("asking for the state's lock"):
        ended = engine.run([*argv[1:], *engine.early_variables(), "tfmend_lock.probe"], scratch.logs, lambda *_: None)
    if ended.interrupted:
        raise KeyboardInterrupt
    return (scratch.run() if ended.code else None) or Run("the engine")


def lock_in(live: Incident) -> Leftover | None:
    return next((leftover for leftover in live.findings.leftovers if leftover.kind is LeftoverKind.LOCK), None)


def release(workspace: Workspace, live: Incident, lock_id: str) -> None:
    """Release the lock with this id. Stops the recovery if another run holds the lock by now.

    A search or a question can take minutes, and an http backend may release its lock whatever id it is given.
    """
    if (lock := lock_in(live.with_lock_answer(probe_the_lock(workspace, live)))) is None:
        return
    if lock.handle != lock_id:
        workspace.say(after_a_kill.waiting_for(lock))
        raise ExplainedStopError
    workspace.engine.capture(*live.place.engine("force-unlock", "-force", lock_id)[1:])
    workspace.say(after_a_kill.unlocked(lock_id))
