"""What `tfmend plan` and `tfmend apply` both do first: find out what earlier runs left unfinished, and report it."""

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
from tfmend.recover.planning.still_lost import may_replace_unasked
from tfmend.recover.records import close_if_done, follow
from tfmend.recover.steps.job import Retries, stop_at_an_unreadable_note
from tfmend.recover.workspace import Workspace
from tfmend.report import messages, reasons, updates
from tfmend.report.after_apply import before_planning
from tfmend.system.arguments import EngineArguments, Subcommand
from tfmend.system.root.config import folder_config
from tfmend.system.root.folder import Folder
from tfmend.system.root.selection import TimeLimit
from tfmend.system.root.states import live_state, with_errored_state
from tfmend.system.store import Store


@dataclass(frozen=True)
class Request:
    """The plan or apply that the user asked for: the engine's arguments, and tfmend's own flags."""

    command: Subcommand
    words: Sequence[str]
    """The engine's arguments, after the command."""
    chdir: str | None = None
    program: str | None = None
    include: Sequence[Address] = ()
    to_accept: Sequence[Address] = ()
    """The addresses given to --forgive."""
    taint: bool = False
    invoke_lost: bool = False
    retries: Retries = field(default_factory=Retries)
    rewind: bool = False


def read_unfinished_work(
    workspace: Workspace, request: Request, state_shows_unfinished: bool, pulled: State | None = None
) -> Incident | None:
    """Analyse what earlier runs left unfinished, and tell the user about the parts that this command will not finish.

    Returns None if there is nothing to analyse. `state_shows_unfinished` says that the state holds tfmend's note or a
    tripped tripwire. `pulled` is the state, if the caller has read it already.
    """
    store, live = workspace.writer.store, None
    try:
        if request.to_accept or state_shows_unfinished or has_anything_open(store):
            live = workspace.read(pulled)
    except NoEvidenceError:
        pass  # what is open in the store belongs to another state
    except TfmendError as error:
        if store.runs() or request.to_accept:
            step = f"{error.next_step} Or delete {store.root}, and tfmend forgets every loss recorded there."
            raise TfmendError(error.source, error.problem, step) from None
        if state_shows_unfinished:
            raise
    _check_named_addresses(request, live.findings if live else None)
    if live is None:
        return None
    if blocking(live.findings.leftovers, Activity.NEW_WORK):
        raise _unsaved_state_error(store.root)
    try:
        stop_at_an_unreadable_note(live)
    except TfmendError as error:
        if request.command is Subcommand.APPLY:
            raise TfmendError(error.source, error.problem, error.next_step) from None
        workspace.say(messages.stopped(error))
    _say_what_stays_open(workspace, request, without_accepted(live, request))
    return live


def to_replace(live: Incident | None, request: Request, arguments: EngineArguments) -> ToReplace:
    """The instances that the user's plan must replace: the proven losses, and those given to --include.

    A loss that is only inferred from comparing states is not added.
    """
    proven = called_for(without_accepted(live, request), live.evidence) if live else {}
    return {**proven, **dict.fromkeys(request.include)} if arguments.can_replace or arguments.saved_plan else {}


def without_accepted(live: Incident, request: Request) -> Findings:
    """The findings as they will be once the instances given to --forgive are accepted. Actions are not affected."""
    return live.accepting([address for address in request.to_accept if not address.is_action]).findings


def has_anything_open(store: Store) -> bool:
    """Whether the store has anything open, for any workspace or backend.

    Records of another state count too. After a migration or a renamed workspace they may be this state's, and only
    reading the state can show that.
    """
    return any(records.is_open for records in (*store.workspace_records(), *store.all_records()))


def may_have_a_warning(folder: Folder, store: Store) -> bool:
    """Whether `warn_before_planning` could find anything. If not, its analysis of the state is skipped.

    It needs a `replace_triggered_by` in the configuration, and an earlier state to compare with: a checkpoint in the
    store, or the backend's history.
    """
    with suppress(TfmendError, OSError):
        return bool(
            (store.workspace_records() or may_have_history(folder.path))
            and folder_config(folder.path, "").with_triggers
        )
    return False


def warn_before_planning(
    workspace: Workspace, request: Request, known: Incident | None, pulled: State | None = None
) -> None:
    """Warn about losses that a comparison with earlier states suggests, and about what could not be checked.

    What the backend's history showed is saved in the store. An error here is ignored, so that it never fails a plan.
    `known` is the incident, if the caller has loaded it already.
    """
    with suppress(TfmendError, OSError):
        live = known or load(workspace.selection, Scope.SAVED_RUNS, needs_a_run=False, pulled=pulled)
        workspace.say(before_planning(live.accepting(request.to_accept).findings, request.include))
        if live.findings.audit and live.findings.audit.versions:
            follow(workspace.writer, live)
            close_if_done(workspace.writer, live)


def warn_about_unguarded_runs(
    workspace: Workspace, request: Request, arguments: EngineArguments, reads_logs: bool
) -> None:
    """Warn about what applies that ran without tfmend have lost, going by the logs that they left in the folder.

    The logs may be old, so no replacement is added because of them. Raises if a saved plan and its log prove a loss
    that this apply would pass over, or if errored.tfstate still has to be pushed. A targeted apply, or one that takes
    no -replace such as a destroy, only gets the warning.
    """
    folder, engine = Folder(workspace.engine.folder), workspace.engine
    if (folder.path / ERRORED_STATE).is_file():
        state = live_state(folder, folder.selected_workspace(), engine)
        if with_errored_state(state, [folder.path], write_failed=False, engine=engine).stale_backend:
            raise _unsaved_state_error(folder.path / ERRORED_STATE)
    proven = list[Address]()
    with suppress(TfmendError):
        if not reads_logs or not folder.logs():
            return
        incident = load(replace(workspace.selection, state=None, time_limit=TimeLimit(is_allowed=False)), Scope.LIVE)
        handled_elsewhere = {
            *request.include,
            *(finding.dependent for finding in incident.evidence.checkpoint_findings),
        }
        lost = [address for address in incident.findings.to_replace if address not in handled_elsewhere]
        is_whole = arguments.can_replace and arguments.values.keys().isdisjoint(("target", "exclude"))
        if is_whole and any(plan.serial is not None for plan, _ in incident.evidence.applies[-1:]):
            still_called_for = called_for(incident.findings, incident.evidence).keys()
            proven = [
                *(may_replace_unasked(incident.findings, incident.timeline) & still_called_for).intersection(lost)
            ]
        workspace.say(messages.lost_elsewhere([] if proven else lost, incident.sources["log"]))
        workspace.say(messages.actions_lost_elsewhere(incident.findings.to_invoke, incident.sources["log"]))
        workspace.say(messages.left_over(incident.findings.leftovers))
    if proven:
        raise TfmendError(*messages.would_pass_over(sorted(proven, key=Address.sort_key)))


def _say_what_stays_open(workspace: Workspace, request: Request, findings: Findings) -> None:
    decided = {*request.include, *request.to_accept}
    unknown = (
        item for item in findings.having(Verdict.UNKNOWN) if item.address not in decided and not item.is_inferred
    )
    workspace.say([*messages.left_alone([item.address for item in unknown]), *messages.left_over(findings.leftovers)])
    if request.command is Subcommand.PLAN:
        workspace.say(updates.still_lost(findings.to_redo))
        workspace.say(
            reasons.still_lost([action for action in findings.actions if action.action_call.action not in decided])
        )


def _check_named_addresses(request: Request, findings: Findings | None) -> None:
    """Refuse an action in --include, and an address in --forgive about which there is no finding."""
    if action := next((address for address in request.include if address.is_action), None):
        raise TfmendError(
            str(action),
            "it is an action, which --include does not take here",
            "Run it with `tfmend apply -invoke=ADDRESS`.",
        )
    known = findings.addresses if findings else set()
    if unmatched := [address for address in request.to_accept if address not in known]:
        problem = (
            "it was not lost by any saved run" if unmatched[0].is_action else "it is not unfinished in any saved run"
        )
        raise TfmendError(str(unmatched[0]), problem, "See `tfmend analyze`.")


def _unsaved_state_error(source: Path) -> TfmendError:
    problem = "it shows that the last run did not save its state, and applying now would fork the state"
    return TfmendError(str(source), problem, "Run `tfmend analyze` for the steps that save it.")
