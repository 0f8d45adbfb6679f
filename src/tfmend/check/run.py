"""Applying every rule."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from tfmend.check.finding import Finding, Rule, is_silenced
from tfmend.check.in_a_plan import shortfalls
from tfmend.check.rules import (
    dropped,
    exposed,
    fans_out,
    invalid_reference,
    never_fires,
    no_instance,
    outdated_tripwires,
    stranded,
)
from tfmend.check.subject import Subject
from tfmend.read.config.modules import Config
from tfmend.read.config.resource_block import KEYWORD, Location
from tfmend.read.engines import EngineVersion
from tfmend.read.plan.plan import Coverage, Plan
from tfmend.text import decode

SUMMARIES = {
    Rule.NEVER_FIRES: never_fires.SUMMARY,
    Rule.INVALID_REFERENCE: invalid_reference.SUMMARY,
    Rule.STRANDED: stranded.SUMMARY,
    Rule.DROPPED: dropped.SUMMARY,
    Rule.EXPOSED: exposed.SUMMARY,
    Rule.NO_INSTANCE: no_instance.SUMMARY,
    Rule.FANS_OUT: fans_out.SUMMARY,
    Rule.OUTDATED_TRIPWIRES: outdated_tripwires.SUMMARY,
}
_ON_A_CONFIGURATION = (never_fires.find, invalid_reference.find, exposed.find, no_instance.find, fans_out.find)
_ON_A_PLAN = (stranded.find, dropped.find)
_MAY_HIDE_A_DEPENDENT = re.compile(rf'{KEYWORD}|^[ \t]*(?:module\s+"|"module"\s*:)', re.MULTILINE)


class CheckResult(NamedTuple):
    findings: list[Finding]
    silenced: list[Finding]
    unparsed: frozenset[Location] = frozenset()
    """What matters to a rule and could not be read."""


def check_configuration(subject: Subject) -> CheckResult:
    outcome = _sorted_out((each for find in _ON_A_CONFIGURATION for each in find(subject)), subject.config)
    return outcome._replace(unparsed=_unparsed(subject))


def check_plan(plan: Plan, config: Config, engine: EngineVersion) -> CheckResult:
    found = list(shortfalls(plan, config, engine))
    outcome = _sorted_out((each for find in _ON_A_PLAN for each in find(found)), config)
    is_targeted = plan.coverage is Coverage.TARGETED
    return outcome._replace(unparsed=frozenset(config.unreadable.values() if is_targeted else ()))


def _sorted_out(findings: Iterable[Finding], config: Config) -> CheckResult:
    outcome = CheckResult([], [])
    for each in findings:
        (outcome.silenced if is_silenced(each.rule, each.block, config) else outcome.findings).append(each)
    return outcome


def _unparsed(subject: Subject) -> frozenset[Location]:
    """The places that matter and were not read. Once there is a dependent, it may inherit from any file."""
    modules = set(subject.modules.values())
    files = (each for module in modules for each in module.unparsed.items())
    mattering = {place for place, data in files if subject.dependents or _MAY_HIDE_A_DEPENDENT.search(decode(data))}
    return frozenset(mattering.union(*(module.unparsed_blocks for module in modules)))
