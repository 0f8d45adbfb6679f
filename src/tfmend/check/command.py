"""The work of `tfmend check`: read one root module or many, apply the rules, and gather the findings in one report."""

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tfmend.check.finding import Finding, Severity
from tfmend.check.fix import Tripwires
from tfmend.check.report import CheckReport, Entry, check_annotations, markdown_check, under_folder
from tfmend.check.run import CheckResult, check_configuration, check_plan
from tfmend.check.subject import Subject
from tfmend.check.tripwires import OLDEST_ENGINE
from tfmend.errors import MUST_ACT, TfmendError
from tfmend.incident.command_line import named_program, opener
from tfmend.read.config.modules import Config, Labels
from tfmend.read.config.resource_block import Location
from tfmend.read.engines import TERRAFORM, TERRAGRUNT, TOFU, EngineVersion
from tfmend.read.plan.plan import Coverage, Plan
from tfmend.report.formats import FailOn
from tfmend.report.github import within_the_limit
from tfmend.system.engine import Engine
from tfmend.system.files import append_to, is_on_github, path_in_repository
from tfmend.system.root.config import data_folder, folder_config, has_config
from tfmend.system.root.find_roots import RootKind, find_roots, module_folders
from tfmend.system.root.folder import Folder, declared_engine
from tfmend.system.root.saved_plan import saved_plan
from tfmend.system.root.selection import Selection

RootFinding = tuple[str, Finding]
"""A finding, after the root module that it was found in. The root is a path relative to the checked folder."""

_FAILING = {FailOn.ERROR: (Severity.ERROR,), FailOn.WARNING: tuple(Severity), FailOn.NEVER: ()}
"""For each value of --fail-on, the severities that give exit code 3."""


class Checked(NamedTuple):
    """The report, and the tripwire files that `--fix` and `--diff` work from."""

    report: CheckReport
    tripwires: Tripwires


def check_root(folder: Path, plan_file: str | None, program: str | None) -> Checked:
    """Check one root module, and the saved plan if one is given. `program` is the value of --engine."""
    tally = Tally(folder)
    plan = saved_plan(plan_file, opener(Selection(folder, engine=program))).plan if plan_file else None
    named = _named_engine(program)
    subject = _subject(folder, plan.engine.filled_from(named) if plan else named, plan.config if plan else None)
    tally.add(".", subject, check_configuration(subject))
    if plan:
        tally.add(".", subject, _check_saved_plan(plan, subject, tally))
    return _with_tripwires(tally, Tripwires(folder, {".": subject}))


def check_recursively(top: Path, program: str | None) -> Checked:
    """Check every module below `top`, for --recursive.

    The root modules come first, each with the modules that it calls. Then each module that no root calls, such as the
    source of a Terragrunt unit, is checked by itself.
    """
    tally, named, roots = Tally(top, is_recursive=True), _named_engine(program), find_roots(top)
    for root in roots:
        if root.kind is RootKind.UNREADABLE:
            tally.fail(TfmendError(str(root.path), "it could not be listed", "Check its permissions."))
    folders, root_folders, called = module_folders(top), {root.path for root in roots}, set[Path]()
    subjects: dict[str, Subject] = {}
    if not folders:
        raise TfmendError(str(top), "it holds no folder with .tf files", "Name the folder above the modules.")
    for folder in sorted(folders, key=lambda folder: (folder not in root_folders, folder)):
        if folder not in root_folders and folder.resolve() in called:
            continue
        try:
            subject = _subject(folder, named)
        except TfmendError as error:
            tally.fail(error)
        except OSError as error:
            tally.fail(TfmendError(str(error.filename or folder), "it could not be read", "Check its permissions."))
        else:
            called |= {(folder / module.folder).resolve() for module in set(subject.config.modules.values())}
            subjects[name := folder.relative_to(top).as_posix()] = subject
            tally.add(name, subject, check_configuration(subject))
    return _with_tripwires(tally, Tripwires(top, subjects))


def tell_github(report: CheckReport) -> list[str]:
    """On GitHub Actions, add the report to the step summary, and return the annotations for the caller to print."""
    if os.environ.get("GITHUB_STEP_SUMMARY"):
        append_to("GITHUB_STEP_SUMMARY", "\n" + markdown_check(report))
    return within_the_limit(check_annotations(report)) if is_on_github() else []


def exit_code(report: CheckReport, fail_on: FailOn) -> int:
    """3 if a finding is as severe as --fail-on. Otherwise 1 if something could not be checked, or else 0."""
    return MUST_ACT if any(report.counts[severity] for severity in _FAILING[fail_on]) else int(bool(report.unchecked))


class Tally:
    """Collects the results of one root module or many, and turns them into one report."""

    def __init__(self, folder: Path, is_recursive: bool = False) -> None:
        self._folder, self._is_recursive = folder, is_recursive
        self._findings: list[RootFinding] = []
        self._silenced: list[RootFinding] = []
        self._blocks: set[tuple[Location, Labels]] = set()
        self._unparsed: dict[Location, Location] = {}
        self._failures: list[str] = []
        self._not_installed: set[str] = set()

    def add(self, root: str, subject: Subject, result: CheckResult) -> None:
        """Add one root's results. `root` is its path relative to the checked folder, and "." for that folder itself."""
        self._findings += [(root, _from_top(root, finding)) for finding in result.findings]
        self._silenced += [(root, _from_top(root, finding)) for finding in result.silenced]
        blocks = {(dependent.module.location(dependent.labels), dependent.labels) for dependent in subject.dependents}
        self._blocks |= {(self._shared_location(root, under_folder(root, place)), labels) for place, labels in blocks}
        for place in result.unparsed:
            self._unparsed.setdefault(self._shared_location(root, under_folder(root, place)), under_folder(root, place))
        where = "" if root == "." else f" in {root}"
        self._not_installed |= {".".join(calls) + where for calls in subject.config.missing_modules}

    def add_finding(self, root: str, finding: Finding) -> None:
        self._findings.append((root, _from_top(root, finding)))

    def fail(self, error: TfmendError) -> None:
        """Note something that could not be checked. The rest is still checked and reported."""
        self._failures.append(error.in_full)

    def report(self) -> CheckReport:
        return CheckReport(
            folder=self._folder.as_posix(),
            in_repository=path_in_repository(self._folder),
            entries=sorted(self._entries(self._findings), key=lambda entry: _rank(entry.finding)),
            blocks=len(self._blocks),
            silenced=len(list(self._entries(self._silenced))),
            unparsed=sorted(self._unparsed.values()),
            failures=self._failures,
            not_installed=sorted(self._not_installed),
        )

    def _entries(self, findings: Iterable[RootFinding]) -> Iterator[Entry]:
        """The report's entries.

        With --recursive, several roots may call one module, and so give a finding on the same line. It is reported
        once, as the root with the worst severity has it, and with the names of all those roots.
        """
        if not self._is_recursive:
            yield from (Entry(finding) for _, finding in findings)
            return
        shared: dict[object, list[RootFinding]] = {}
        for root, finding in findings:
            key = finding.rule, self._shared_location(root, finding.location), finding.block.type, finding.block.name
            shared.setdefault(key, []).append((root, finding))
        for group in shared.values():
            worst_root, worst = min(group, key=lambda pair: pair[1].severity is not Severity.ERROR)
            roots = tuple(dict.fromkeys((worst_root, *(root for root, _ in group))))
            yield from (
                Entry(finding, roots) for root, finding in group if (root, finding.block) == (worst_root, worst.block)
            )

    def _shared_location(self, root: str, place: Location) -> Location:
        """A location that is equal for all the roots that share the file.

        Roots often share a file through symbolic links, so links are resolved. `init` gives each root its own copy of a
        remote module, so such a file is known by a digest of its content.
        """
        file = Path(os.path.realpath(self._folder / place.file))
        if self._is_recursive and file.is_relative_to(os.path.realpath(data_folder(self._folder / root))):
            return place._replace(file=hashlib.sha256(file.read_bytes()).hexdigest())
        return place._replace(file=str(file))


def _from_top(root: str, finding: Finding) -> Finding:
    """The finding with its paths relative to the checked folder, and no longer to its root module."""
    return finding._replace(
        location=under_folder(root, finding.location), origin=finding.origin and under_folder(root, finding.origin)
    )


def _rank(finding: Finding) -> tuple[bool, Location, str]:
    """A sort key: errors first, and then by file and line."""
    return finding.severity is not Severity.ERROR, finding.location, finding.block.module


def _with_tripwires(tally: Tally, tripwires: Tripwires) -> Checked:
    """Add the findings on outdated tripwires, and finish the report. They come last, as they depend on every root."""
    for root, finding in tripwires.findings():
        tally.add_finding(root, finding)
    return Checked(tally.report(), tripwires)


def _named_engine(program: str | None) -> EngineVersion:
    """The engine and version of the program that --engine names. `terraform` may be named without being installed."""
    stem = Path(program or "").stem
    if not program or stem == TERRAGRUNT:
        return EngineVersion()
    if stem == TERRAFORM and not shutil.which(program):
        return EngineVersion(TERRAFORM)
    reported = Engine(named_program(program), Path()).version()
    if not reported.name and stem not in (TERRAFORM, TOFU):
        raise TfmendError(program, "it did not say which engine it is", "Pass terraform, tofu or the path of one.")
    return EngineVersion(stem if stem == TERRAFORM else reported.name or stem, reported.version)


def _subject(folder: Path, known: EngineVersion, saved: Config | None = None) -> Subject:
    """What to check in `folder`. `known` is what the plan and --engine say about the engine.

    `saved` is a saved plan's copy of the configuration. It wins over the folder, since it is what will be applied.
    """
    declared = declared_engine(folder, known.name)
    engine = known.filled_from(declared)
    # If a version file pins an engine that is too old for tripwires, that wins: whoever goes by the file could not read
    # them.
    if () < declared.numbers < OLDEST_ENGINE:
        engine = declared
    if saved:
        return Subject(saved, engine)
    if not has_config(folder):
        raise TfmendError(str(folder), "it is not a folder with .tf files", "Name a module, or add --recursive.")
    return Subject(folder_config(folder, engine.name), engine, Folder(folder).uses_terragrunt)


def _check_saved_plan(plan: Plan, subject: Subject, tally: Tally) -> CheckResult:
    """Apply the rules on a plan. A targeted plan cannot be checked in full while a module is not installed."""
    if plan.coverage is Coverage.TARGETED and subject.config.missing_modules:
        problem = "it may strand a dependent in a module that is not installed"
        tally.fail(TfmendError(plan.source, problem, "Pass the binary plan, or run init."))
    return check_plan(plan, subject.config, subject.engine)
