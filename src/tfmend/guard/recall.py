"""What `plan` and `apply` share: recalling the debts."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from tfmend.core.findings import Findings, ToReplace
from tfmend.core.verdicts import Verdict
from tfmend.errors import TfmendError
from tfmend.history.backends.choose import may_have_history
from tfmend.incident.load import Incident, NoEvidenceError, load
from tfmend.incident.runs import Scope
from tfmend.read.address import Address
from tfmend.read.formats import ERRORED_STATE
from tfmend.read.state import State
from tfmend.recover.approval.verify import called_for
from tfmend.recover.planning.blockers import Activity, blocking
from tfmend.recover.records import close_if_done, follow
from tfmend.recover.steps.job import Retries, stop_at_an_unreadable_note
from tfmend.recover.workspace import Workspace
from tfmend.report import messages, updates
from tfmend.report import reasons as actions
from tfmend.report.after_apply import before_planning
from tfmend.system.arguments import EngineArguments, Subcommand
from tfmend.system.root.config import folder_config
from tfmend.system.root.folder import Folder
from tfmend.system.root.selection import TimeLimit
from tfmend.system.root.states import live_state, with_errored_state
from tfmend.system.store import Store


@dataclass(frozen=True)
class Request:
    command: Subcommand
    words: Sequence[str]
    """The engine's arguments, after the command."""
    chdir: str | None = None
    program: str | None = None
    include: Sequence[Address] = ()
    to_accept: Sequence[Address] = ()
    taint: bool = False
    invoke_lost: bool = False
    retries: Retries = field(default_factory=Retries)
    rewind: bool = False


def recall(
    workspace: Workspace, request: Request, state_calls_for_it: bool, pulled: State | None = None
) -> Incident | None:
    """What earlier runs left open, if anything. The state calls for a look if it has a note or a tripped wire."""
    store, live = workspace.writer.store, None
    try:
        if request.to_accept or state_calls_for_it or has_anything_open(store):
            live = workspace.read(pulled)
    except NoEvidenceError:
        pass  # it is another state's
    except TfmendError as error:
        if store.runs() or request.to_accept:
            step = f"{error.next_step} Or delete {store.root}, which forgets every debt in it."
            raise TfmendError(error.source, error.problem, step) from None
        if state_calls_for_it:
            raise
    _check_named(request, live.findings if live else None)
    if live is None:
        return None
    if blocking(live.findings.leftovers, Activity.NEW_WORK):
        raise _would_fork(store.root)
    try:
        stop_at_an_unreadable_note(live)
    except TfmendError as error:
        if request.command is Subcommand.APPLY:
            raise TfmendError(error.source, error.problem, error.next_step) from None
        workspace.say(messages.stopped(error))
    _say_what_stays_open(workspace, request, without_accepted(live, request))
    return live


def without_accepted(live: Incident, request: Request) -> Findings:
    return live.accepting([address for address in request.to_accept if not address.is_action]).findings


def _say_what_stays_open(workspace: Workspace, request: Request, findings: Findings) -> None:
    decided = {*request.include, *request.to_accept}
    unknown = (
        item for item in findings.having(Verdict.UNKNOWN) if item.address not in decided and not item.is_inferred
    )
    workspace.say([*messages.left_alone([item.address for item in unknown]), *messages.left_over(findings.leftovers)])
    if request.command is Subcommand.PLAN:
        workspace.say(updates.still_lost(findings.to_redo))
        workspace.say(
            actions.still_lost([action for action in findings.actions if action.action_call.action not in decided])
        )


def has_anything_open(store: Store) -> bool:
    """For any state, since only the present one shows whether it is one of them under a new name."""
    return any(each.is_open for each in (*store.workspace_records(), *store.all_records()))


def _check_named(request: Request, findings: Findings | None) -> None:
    if action := next((each for each in request.include if each.is_action), None):
        raise TfmendError(str(action), "--include names an action", "Run it with `tfmend apply -invoke=ADDRESS`.")
    known = findings.addresses if findings else set()
    if strange := [each for each in request.to_accept if each not in known]:
        problem = "no kept run lost it" if strange[0].is_action else "no kept run owes it a replacement or an update"
        raise TfmendError(str(strange[0]), problem, "See `tfmend analyze`.")


def may_have_a_warning(folder: Folder, store: Store) -> bool:
    """Whether there are rules, and a checkpoint or a history to hold the state against. That spares pulling it."""
    with suppress(TfmendError, OSError):
        return bool(
            (store.workspace_records() or may_have_history(folder.path))
            and folder_config(folder.path, "").with_triggers
        )
    return False


def warn_before_planning(
    workspace: Workspace, request: Request, known: Incident | None, pulled: State | None = None
) -> None:
    """Before a plan: say what is inferred or in doubt, and remember what the history showed. It never fails a plan."""
    with suppress(TfmendError, OSError):
        live = known or load(workspace.selection, Scope.SAVED_RUNS, needs_a_run=False, pulled=pulled)
        workspace.say(before_planning(live.accepting(request.to_accept).findings, request.include))
        if live.findings.audit and live.findings.audit.versions:
            follow(workspace.writer, live)
            close_if_done(workspace.writer, live)


def look_around(workspace: Workspace, request: Request, at_logs: bool) -> None:
    """Say what runs without tfmend left in the folder. Their files may be old, so they add no replacement."""
    folder, engine = Folder(workspace.engine.folder), workspace.engine
    if (folder.path / ERRORED_STATE).is_file():
        state = live_state(folder, folder.selected_workspace(), engine)
        if with_errored_state(state, [folder.path], write_failed=False).stale_backend:
            raise _would_fork(folder.path / ERRORED_STATE)
    with suppress(TfmendError):
        if not at_logs or not folder.logs():
            return
        incident = load(replace(workspace.selection, state=None, time_limit=TimeLimit(is_allowed=False)), Scope.LIVE)
        said_later = {*request.include, *(each.dependent for each in incident.evidence.checkpoint_findings)}
        lost = [each for each in incident.findings.to_replace if each not in said_later]
        workspace.say(messages.lost_elsewhere(lost, incident.sources["log"]))
        workspace.say(messages.actions_lost_elsewhere(incident.findings.to_invoke, incident.sources["log"]))
        workspace.say(messages.left_over(incident.findings.leftovers))


def _would_fork(source: Path) -> TfmendError:
    problem = "the last run did not save its state, and applying now would fork it"
    return TfmendError(str(source), problem, "Run `tfmend analyze` for the steps that save it.")


def to_replace(live: Incident | None, request: Request, arguments: EngineArguments) -> ToReplace:
    """What the user's plan must replace. An inference alone adds nothing to it."""
    proven = called_for(without_accepted(live, request), live.evidence) if live else {}
    return {**proven, **dict.fromkeys(request.include)} if arguments.can_replace or arguments.saved_plan else {}
