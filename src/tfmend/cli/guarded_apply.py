"""One run of `tfmend apply`: recall the debts, plan, check, apply, and account for what is left."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tfmend.address import Address
from tfmend.analysis.findings import Kind, Verdict
from tfmend.analysis.verification import Objection, dropped, omitted
from tfmend.cli.engine_arguments import EngineArguments
from tfmend.cli.loading.incident import Incident, load
from tfmend.cli.loading.place import named_program
from tfmend.cli.loading.runs import Scope, plan_file
from tfmend.cli.loading.states import state_file
from tfmend.cli.options import EvidenceFlags
from tfmend.cli.running import SavedPlan, apply_and_keep, delete_evidence_if_settled, saved_plan, taint_debts, tell
from tfmend.engine import Engine, installed_engine
from tfmend.errors import TfmendError
from tfmend.evidence.bundle import Settlement
from tfmend.evidence.discovery import Folder
from tfmend.evidence.engines import TERRAGRUNT
from tfmend.recovery.choices import Shell
from tfmend.recovery.model import Role
from tfmend.recovery.steps import fit_one_command, replace_flags
from tfmend.report.terminal import Line, show
from tfmend.report.text import diagnosis, steps
from tfmend.report.verification import objection_lines
from tfmend.store import Store
from tfmend.text import plural, some_of

MAX_SHOWN = 30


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
        self.store = Store(self.folder.path, self.folder.selected_workspace())
        self.program = program and named_program(program)

    def apply(self) -> int:
        with self.store.held() as scratch:
            earlier = self._recall()
            engine = Engine(self.program or self._usual_program(earlier), self.folder.path)
            self.program = engine.program
            if self.arguments.saved_plan:
                saved = saved_plan(engine, self.folder.path / self.arguments.saved_plan)
                self._check(saved, self._owed(earlier, Verdict.LOST, Verdict.AT_RISK, Verdict.PENDING))
                variables = self.arguments.variables
            else:
                planned = self._plan(engine, scratch / "plan", self._owed(earlier, Verdict.LOST, Verdict.AT_RISK))
                if isinstance(planned, int):
                    return planned
                saved = planned
                again = saved.plan.has_ephemeral_variables or saved.plan.engine.checks_variables_at_apply
                variables = self.arguments.variables if again else []
            code = apply_and_keep(engine, self.store, saved, [*self.arguments.apply, *variables])
            self._account(code, quiet=earlier is None)
            return code

    def _load(self) -> Incident:
        state = self.arguments.values.get("state-out") or self.arguments.values.get("state")
        return load(
            EvidenceFlags(self.folder.path, state=state and str(self.folder.path / state), engine=self.program),
            Scope.KEPT,
        )

    def _recall(self) -> Incident | None:
        if not self.store.runs():
            if self.forgive:
                raise TfmendError(str(self.forgive[0]), "no debt is kept here", "Leave out --forgive.")
            self._mention_loose_evidence()
            return None
        try:
            incident = self._load()
        except TfmendError as error:
            step = f"{error.next_step} Or delete {self.store.path}, which forgets every debt in it."
            raise TfmendError(error.source, error.problem, step) from None
        if self.forgive:
            if strange := set(self.forgive) - {each.address for each in incident.findings.replacements}:
                raise TfmendError(
                    str(min(strange, key=str)),
                    "it is not owed a replacement",
                    "Copy the address from `tfmend analyze`.",
                )
            self.store.settle(self.forgive, Settlement.FORGIVEN, incident.evidence.attempts[-1].plan)
            incident = self._load()
        findings = incident.findings
        if any(each.kind is Kind.UNSAVED_STATE for each in findings.leftovers):
            problem = "the last run did not save its state, and applying now would fork it"
            raise TfmendError(str(self.store.path), problem, "Run `tfmend analyze` for the steps that save it.")
        if unknown := [each.address for each in findings.having(Verdict.UNKNOWN) if each.address not in self.include]:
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
            if self.arguments.saved_plan or not (plan := self.folder.plan()) or not self.folder.logs(plan):
                return
            incident = load(EvidenceFlags(self.folder.path, engine=self.program))
            if lost := [each for each in incident.findings.to_replace if each not in self.include]:
                found = f"{plan.source} and its log show a lost replacement of {some_of(lost)}."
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
            if not name and (local := self.folder.local_state(self.folder.selected_workspace())):
                version = state_file(str(local)).engine.version
        return name or installed_engine(self.folder.path, version)

    def _owed(self, earlier: Incident | None, *verdicts: Verdict) -> dict[Address, str]:
        owed = {each.address: each.verdict.words for each in earlier.findings.having(*verdicts)} if earlier else {}
        return dict.fromkeys(self.include, "included") | owed

    def _plan(
        self, engine: Engine, path: Path, owed: dict[Address, str], follows_moves: bool = False
    ) -> SavedPlan | int:
        """The approved plan, or the exit code."""
        arguments = self.arguments
        flags = replace_flags(list(owed)) if arguments.can_replace else ()
        if not fit_one_command(flags, Shell.POWERSHELL if sys.platform == "win32" else Shell.SH):
            step = "Run `tfmend ci --taint`, which writes them into the state, then apply again."
            raise TfmendError(plural(len(flags), "owed replacement"), "they do not fit on one command line", step)
        if flags:
            tell(f"Adding {plural(len(flags), 'replacement')} owed from earlier runs:")
            show(
                [Line(each, "cyan", "  ") for each in flags[:MAX_SHOWN]]
                + [Line("...", indent="  ")] * (len(flags) > MAX_SHOWN),
                stderr=True,
            )
        racy = (flags or "replace" in arguments.values) and engine.version().has_replace_race
        planning = engine.run(
            [
                "plan",
                *arguments.plan,
                *flags,
                *(["-parallelism=1"] if racy else []),
                "-detailed-exitcode",
                f"-out={path}",
            ]
        )
        if planning.code not in (0, 2) or planning.interrupted or not path.exists():
            return planning.code if planning.code not in (0, 2) else 1
        saved = saved_plan(engine, path)
        moved = {
            change.moved_from: address for address, change in saved.plan.changes.items() if change.moved_from in owed
        }
        if flags and moved and not follows_moves:
            tell(f"Planning again, since -replace needs the new address of {some_of(list(moved))}.")
            return self._plan(engine, path, {moved.get(address, address): word for address, word in owed.items()}, True)
        # A targeted plan may leave debts out. They stay in the store.
        self._check(
            saved,
            {
                address: word
                for address, word in owed.items()
                if flags and (address in saved.plan.changes or not arguments.is_targeted)
            },
        )
        return saved if planning.code == 0 or arguments.is_on("auto-approve") or self._approved(saved) else 1

    def _check(self, saved: SavedPlan, owed: dict[Address, str]) -> None:
        found: list[Objection] = [*omitted(saved.plan, owed), *dropped(saved.plan)]
        if found:
            name = self.arguments.saved_plan or "the new plan"
            show(objection_lines(name, found), stderr=True)
            step = (
                "Run `tfmend apply` with no saved plan, or make the plan with `tfmend commands`. "
                "To drop a debt, pass --forgive ADDRESS."
            )
            raise TfmendError(name, "it would lose a replacement, so nothing was applied", step)

    def _approved(self, saved: SavedPlan) -> bool:
        arguments = self.arguments
        if arguments.is_on("json") or ("input" in arguments.values and not arguments.is_on("input")):
            raise TfmendError(
                "apply", "it cannot ask for approval with -json or -input=false", "Pass -auto-approve, or a saved plan."
            )
        workspace = self.folder.selected_workspace()
        where = "" if workspace == "default" else f' in workspace "{workspace}"'
        question = (
            "really want to destroy all resources" if arguments.is_on("destroy") else "want to perform these actions"
        )
        with suppress(EOFError, KeyboardInterrupt):
            if (
                input(
                    f"\nDo you {question}{where}?\n  Only 'yes' will be accepted to approve.\n\n  Enter a value: "
                ).strip()
                == "yes"
            ):
                print()
                return True
        print("\nApply cancelled.")
        return False

    def _account(self, code: int, quiet: bool) -> None:
        """Say what is owed now. Nothing here may change the engine's exit code."""
        try:
            incident = self._load()
            if self.taint and incident.findings.to_replace and taint_debts(incident):
                incident = self._load()
            report = incident.report()
        except TfmendError as error:
            tell(
                f"Could not finish checking this run. {error}. The evidence is kept: run `tfmend analyze`.",
                "bold yellow",
            )
            return
        if delete_evidence_if_settled(incident) and code == 0:
            if not quiet:
                tell("Nothing is owed.", "green")
            return
        before_a_plan = [step for step in report.recovery.steps if step.role in (Role.LEFTOVER, Role.SAVE_STATE)]
        show([Line(), *diagnosis(report), *steps(report.recovery, before_a_plan), Line()], stderr=True)
        if incident.findings.to_replace:
            tell("The next `tfmend apply` replaces what is lost or at risk. A plain apply will not.")
