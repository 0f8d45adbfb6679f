"""One run of `tfmend apply`: recall the debts, plan, check, apply, and account for what is left."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tfmend.address import Address
from tfmend.cli.guard.arguments import EngineArguments
from tfmend.cli.guard.planning import MAX_SHOWN, approved_plan, refuse_if_lossy
from tfmend.cli.running import apply_and_keep, delete_evidence_if_settled, saved_plan, taint_debts, tell
from tfmend.diagnosis.model import Kind
from tfmend.engine import Engine, installed_engine
from tfmend.errors import TfmendError
from tfmend.evidence.bundle import Settlement
from tfmend.evidence.engines import TERRAGRUNT
from tfmend.recovery.model import Role
from tfmend.report.terminal import Line, show
from tfmend.report.text import diagnosis, steps
from tfmend.sources.folder import Folder
from tfmend.sources.runs import Scope, plan_file
from tfmend.sources.selection import Selection
from tfmend.sources.states import state_file
from tfmend.sources.store import Store
from tfmend.text import some_of
from tfmend.verdicts.findings import Verdict
from tfmend.workflows.incident import Incident, load
from tfmend.workflows.place import named_program


class GuardedApply:
    def __init__(
        self,
        arguments: EngineArguments,
        program: str | None,
        include: Sequence[Address],
        forgive: Sequence[Address],
        taint: bool,
    ) -> None:
        self.arguments, self.include, self.forgive, self.taint = arguments, include, forgive, taint
        self.folder = Folder(Path(arguments.values.get("chdir", ".")))
        self.workspace = self.folder.selected_workspace()
        self.store = Store(self.folder.path, self.workspace)
        self.program = program and named_program(program)

    def apply(self) -> int:
        arguments = self.arguments
        with self.store.held() as scratch:
            earlier = self._recall()
            self.program = self.program or self._usual_program(earlier)
            engine, variables = Engine(self.program, self.folder.path), arguments.variables
            if arguments.saved_plan:
                saved = saved_plan(engine, self.folder.path / arguments.saved_plan)
                step = "Run `tfmend apply` with no saved plan, or make the plan with `tfmend commands`."
                owed = self._owed(earlier, Verdict.LOST, Verdict.AT_RISK, Verdict.PENDING)
                refuse_if_lossy(arguments.saved_plan, saved.plan, owed, step)
            else:
                owed = self._owed(earlier, Verdict.LOST, Verdict.AT_RISK)
                planned = approved_plan(engine, arguments, owed, scratch / "plan", self.workspace)
                if isinstance(planned, int):
                    return planned
                saved = planned
                if not (saved.plan.has_ephemeral_variables or saved.plan.engine.checks_variables_at_apply):
                    variables = []
            if earlier and self.forgive:
                self.store.settle(self.forgive, Settlement.FORGIVEN, earlier.evidence.attempts[-1].plan)
                tell(f"No longer owed, on your word: {some_of(self.forgive)}.")
            code = apply_and_keep(engine, self.store, saved, [*arguments.apply, *variables])
            self._account(code, quiet=earlier is None)
            return code

    def _load(self) -> Incident:
        state = self.arguments.values.get("state-out") or self.arguments.values.get("state")
        flags = Selection(self.folder.path, state=state and str(self.folder.path / state), engine=self.program)
        return load(flags, Scope.KEPT)

    def _recall(self) -> Incident | None:
        """The incident that earlier runs left, if there is one."""
        try:
            incident = self._load() if self.store.runs() else None
        except TfmendError as error:
            step = f"{error.next_step} Or delete {self.store.path}, which forgets every debt in it."
            raise TfmendError(error.source, error.problem, step) from None
        known = {each.address for each in incident.findings.replacements} if incident else set()
        if strange := [each for each in self.forgive if each not in known]:
            raise TfmendError(str(strange[0]), "no kept run owes it a replacement", "See `tfmend analyze`.")
        if incident is None:
            self._mention_loose_evidence()
            return None
        findings = incident.findings
        if any(each.kind is Kind.UNSAVED_STATE for each in findings.leftovers):
            problem = "the last run did not save its state, and applying now would fork it"
            raise TfmendError(str(self.store.path), problem, "Run `tfmend analyze` for the steps that save it.")
        if unknown := [
            each.address
            for each in findings.having(Verdict.UNKNOWN)
            if each.address not in (*self.include, *self.forgive)
        ]:
            tell(
                f"Unknown, and so left alone: {some_of(unknown)}. --include replaces one, and --forgive drops it.",
                "yellow",
            )
        for each in [each for each in findings.leftovers if each.blocks and each.address][:MAX_SHOWN]:
            tell(f"{each.address}: {each.detail}", "yellow")
        return incident

    def _mention_loose_evidence(self) -> None:
        """Files that lie in the folder may be old, so they are never acted on unasked."""
        with suppress(TfmendError):
            if self.arguments.saved_plan or not (logs := self.folder.logs(self.folder.plan())):
                return
            incident = load(Selection(self.folder.path, engine=self.program))
            if lost := [each for each in incident.findings.to_replace if each not in self.include]:
                found = f"The run in {logs[-1].name} lost the replacement of {some_of(lost)}."
                tell(f"{found} This run does not pay that: use --include, or `tfmend wizard`.", "yellow")

    def _usual_program(self, earlier: Incident | None) -> str:
        if self.folder.uses_terragrunt:
            return TERRAGRUNT
        name, version = (earlier.evidence.engine.name if earlier else ""), ""
        with suppress(TfmendError):
            if self.arguments.saved_plan:
                name = plan_file(str(self.folder.path / self.arguments.saved_plan)).engine.name
        name = name or self.folder.engine()
        with suppress(TfmendError):
            if not name and (local := self.folder.local_state(self.workspace)):
                version = state_file(str(local)).engine.version
        return name or installed_engine(self.folder.path, version)

    def _owed(self, earlier: Incident | None, *verdicts: Verdict) -> dict[Address, str]:
        found = earlier.findings.having(*verdicts) if earlier else []
        owed = {each.address: each.verdict.words for each in found if each.address not in self.forgive}
        return dict.fromkeys(self.include, "named by --include") | owed

    def _account(self, code: int, quiet: bool) -> None:
        """Say what is owed now. Nothing here may change the engine's exit code."""
        try:
            incident = self._load()
            if self.taint and incident.findings.to_replace and taint_debts(incident):
                incident = self._load()
            report = incident.report()
        except TfmendError as error:
            tell(f"Could not check this run. {error}. The evidence is kept: run `tfmend analyze`.", "bold yellow")
            return
        if delete_evidence_if_settled(incident) and code == 0:
            if not quiet:
                tell("Nothing is owed.", "green")
            return
        before_a_plan = [step for step in report.recovery.steps if step.role in (Role.LEFTOVER, Role.SAVE_STATE)]
        show([Line(), *diagnosis(report), *steps(report.recovery, before_a_plan), Line()], stderr=True)
        if incident.findings.to_replace:
            tell("The next `tfmend apply` replaces what is lost or at risk. A plain apply will not.")
