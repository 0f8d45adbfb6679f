"""Finding triggers that cannot fire or can be lost, before any apply."""

from pathlib import Path

from tfmend.checks.model import Severity
from tfmend.checks.run import Outcome, check_configuration, check_plan
from tfmend.checks.subject import Subject
from tfmend.engine import Engine
from tfmend.errors import MUST_ACT, TfmendError
from tfmend.evidence.config.modules import Config
from tfmend.evidence.engines import TERRAFORM, TERRAGRUNT, TOFU, EngineVersion
from tfmend.evidence.plan.model import Coverage, Plan
from tfmend.report.check.model import CheckReport
from tfmend.report.formats import FailOn
from tfmend.sources.config import folder_config, has_config
from tfmend.sources.folder import Folder
from tfmend.sources.saved_plan import saved_plan
from tfmend.sources.selection import Selection
from tfmend.sources.versions import declared_engine
from tfmend.workflows.check_tally import Tally
from tfmend.workflows.place import named_program, opener

_FAILING = {FailOn.ERROR: (Severity.ERROR,), FailOn.WARNING: tuple(Severity), FailOn.NEVER: ()}


def check_root(folder: Path, plan_file: str | None, program: str | None) -> CheckReport:
    tally = Tally(folder)
    plan = saved_plan(plan_file, opener(Selection(folder, engine=program))).plan if plan_file else None
    named = _named_engine(program)
    subject = _subject(folder, plan.engine.filled_from(named) if plan else named, plan.config if plan else None)
    tally.add(".", subject, check_configuration(subject))
    if plan:
        tally.add(".", subject, _gate(plan, subject, tally))
    return tally.report()


def exit_code(report: CheckReport, fail_on: FailOn) -> int:
    return MUST_ACT if any(report.counts[each] for each in _FAILING[fail_on]) else int(bool(report.unchecked))


def _named_engine(program: str | None) -> EngineVersion:
    """Only OpenTofu's version matters to a rule. A program that is not installed still names the engine."""
    stem = Path(program or "").stem
    if not program or stem == TERRAGRUNT:
        return EngineVersion()
    if stem == TERRAFORM:
        return EngineVersion(TERRAFORM)
    said = Engine(named_program(program), Path()).version()
    if not said.name and stem != TOFU:
        raise TfmendError(program, "it did not say which engine it is", "Pass terraform, tofu or the path of one.")
    return said.filled_from(EngineVersion(TOFU))


def _subject(folder: Path, known: EngineVersion, saved: Config | None = None) -> Subject:
    """A saved plan's own copy of the configuration is what will be applied."""
    engine = known.filled_from(declared_engine(folder, known.name))
    if saved:
        return Subject(saved, engine)
    if not has_config(folder):
        raise TfmendError(str(folder), "it is not a folder with .tf files", "Name a module, or add --recursive.")
    return Subject(folder_config(folder, engine.name), engine, Folder(folder).uses_terragrunt)


def _gate(plan: Plan, subject: Subject, tally: Tally) -> Outcome:
    if plan.coverage is Coverage.TARGETED and subject.config.missing_modules:
        problem = "it may strand a dependent in a module that is not installed"
        tally.fail(TfmendError(plan.source, problem, "Pass the binary plan, or run init."))
    return check_plan(plan, subject.config, subject.engine)
