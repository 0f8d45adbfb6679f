"""Whether a block that a new plan acts on has the code and the inputs that it had in the approved plan.

A plan shows the values that it knows, but not those that are "known after apply", nor a provisioner's command, nor
the account that a provider logs in to. Those are the approved ones only if all that decides them is unchanged:

    resource "terraform_data" "migration" {
      provisioner "local-exec" { command = "migrate --host ${var.host}" }
    }

Here that is the block itself, the value of var.host, and the provider's block.
"""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

from tfmend.failures.masking.shapes import is_secret_name
from tfmend.read.address import Address, module_calls
from tfmend.read.config.modules import Config
from tfmend.read.config.reach import BlockReach, DataUse, Reaches, source_files_of
from tfmend.read.plan.plan import Plan
from tfmend.read.state import State
from tfmend.read.values import value_at
from tfmend.recover.approval.reasons import Outside, Unapproved
from tfmend.recover.planning.variables import differing, sensitive_variables
from tfmend.runs.evidence import Evidence


class SameCode:
    """Compares the blocks of a new `plan`, whose configuration is `config`, with those of the `approved` plan."""

    def __init__(self, plan: Plan, config: Config | None, approved: Plan, evidence: Evidence) -> None:
        self._plan, self._config, self._approved, self._evidence = plan, config, approved, evidence
        self._reaches = cache(Reaches)
        self._has_other_result = cache(self._compare_results)
        self._are_unchanged = cache(self._compare_files)

    def unapproved(self, address: Address, former: Address, unknown: Collection[str]) -> Unapproved | None:
        """The first difference in the block's code, variables, data sources or files. None if there is none.

        `former` is the instance's address in the approved plan. `unknown` names the arguments whose values one of the
        plans does not show. Without the approved configuration nothing can be said of those, so they are refused.
        """
        names = tuple(sorted(unknown))
        if self._config is None:
            return Unapproved(address, Outside.NOT_SHOWN, names) if names else None
        provider = self._plan.providers.get(address, "")
        if (now := self._reaches(self._config).of_block(address, provider)) is None:
            return Unapproved(address, Outside.UNREADABLE) if names or self.has_both_configs else None
        if edited := self._why_edited(address, former, now):
            return Unapproved(address, edited, names if edited is Outside.EDITED else ())
        if variables := self._changed_variables(now):
            return Unapproved(address, Outside.VARIABLES, inputs=variables)
        if not self.has_both_configs:
            return Unapproved(address, Outside.NOT_SHOWN, names) if names else None
        if data := tuple(sorted(set(self._changed_data_sources(now)))):
            return Unapproved(address, Outside.DATA, inputs=data)
        return self._check_files(address, now, names)

    @cached_property
    def has_both_configs(self) -> bool:
        """Whether the configurations of both plans are at hand.

        Only a saved plan file holds its configuration. If the approved plan came as `show -json`, today's configuration
        stands in for it, provided that the source files are known to be unchanged.
        """
        approved, config = self._approved, self._config
        if config is None or approved.config:
            return config is not None
        return approved.lists_no_ops and self._are_unchanged(frozenset(source_files_of(config))) is True

    def _why_edited(self, address: Address, former: Address, now: BlockReach) -> Outside | None:
        """How the code of the block or of its provider differs from the approved plan's. None if no edit shows."""
        approved = self._approved
        if approved.config is None:
            outlines = {approved.config_digest, self._plan.config_digest} - {""}
            return Outside.EDITED if len(outlines) > 1 else None
        name = address if approved.config.declares(address) else former
        provider = self._plan.providers.get(address, "")
        provider_then = approved.providers.get(name, provider) if provider else ""
        then = self._reaches(approved.config).of_block(name, provider_then)
        if then is None:
            return Outside.UNREADABLE
        is_same_provider = provider_then == provider or name != address
        if not is_same_provider or then.provider.code != now.provider.code:
            return Outside.PROVIDER
        return None if then.code == now.code else Outside.EDITED

    def _changed_variables(self, block: BlockReach) -> tuple[str, ...]:
        """The variables that the block uses and whose values differ from the approved plan's.

        A sensitive variable may differ if only a provider, a provisioner or a connection uses it, so a new token is
        fine.
        """
        for_access = (block.provider.variables | block.provisioning.variables) - self._sensitive
        return tuple(name for name in self._differing if name in block.arguments.variables or name in for_access)

    @cached_property
    def _differing(self) -> list[str]:
        approved, values = self._approved, self._plan.variables
        if approved.variables is None or values is None:
            return []
        return differing(approved.variables, values, self._config, approved.config)

    @cached_property
    def _sensitive(self) -> set[str]:
        return sensitive_variables(self._config)

    def _changed_data_sources(self, block: BlockReach) -> Iterator[str]:
        for reach in (block.arguments, block.provisioning, block.provider):
            for use in reach.data:
                if self._has_other_result(use, reach is block.provider):
                    yield "".join(f"module.{call}." for call in use.calls) + f"data.{use.type}.{use.name}"

    def _compare_results(self, use: DataUse, feeds_a_provider: bool) -> bool:
        """Whether the part of a data source that is used differs between the plans. Both must have read it already."""
        then, now = self._approved.prior(), self._plan.prior()
        for address in self._data_by_block.get(use[:3], ()) if then and now else ():
            assert then and now
            if _used_part(then, address, use, feeds_a_provider) != _used_part(now, address, use, feeds_a_provider):
                return True
        return False

    @cached_property
    def _data_by_block(self) -> dict[tuple[Any, ...], list[Address]]:
        """The instances of each data block that both plans read while planning, and do not put off until the apply."""
        then, now = self._approved.prior(), self._plan.prior()
        both = then.data_sources.keys() & now.data_sources.keys() if then and now else set()
        by_block: dict[tuple[Any, ...], list[Address]] = {}
        for address in both - self._approved.reads - self._plan.reads:
            by_block.setdefault((module_calls(address.module), address.type, address.name), []).append(address)
        return by_block

    def _check_files(self, address: Address, block: BlockReach, unknown: tuple[str, ...]) -> Unapproved | None:
        """Checks the files that the block's provisioners and `unknown` arguments read, as with templatefile().

        A file that only feeds a known value needs no check, since that value has been compared.
        """
        assert self._config
        reaches = filter(None, (self._reaches(self._config).of(address, name) for name in unknown))
        patterns = block.provisioning.files.union(*(reach.files for reach in reaches))
        patterns = frozenset(pattern for pattern in patterns if not pattern.startswith(self._released_folders))
        if not patterns or (are_unchanged := self._are_unchanged(patterns)):
            return None
        why = Outside.FILES_NOT_SHOWN if are_unchanged is None else Outside.FILES
        return Unapproved(address, why, inputs=tuple(sorted(patterns)))

    @cached_property
    def _released_folders(self) -> tuple[str, ...]:
        """The folders of the modules that both plans took from a registry at the same version, and so are unchanged."""
        then, now = self._approved.config, self._config
        return tuple(f"{folder}/" for folder, _, _ in then.released & now.released) if then and now else ()

    def _compare_files(self, patterns: frozenset[str]) -> bool | None:
        compare = self._evidence.are_files_unchanged
        return compare(self._approved, patterns) if compare else None


def _used_part(state: State, address: Address, use: DataUse, feeds_a_provider: bool) -> Any:
    """The part of a data source's result that an expression uses. A provider's credentials are left out."""
    item = state.data_sources[address]
    values, path = state.attributes(item), list[str | int]()
    if feeds_a_provider:
        values = {
            name: value
            for name, value in values.items()
            if name not in item.sensitive_names and not is_secret_name(name)
        }
    for step in use.steps[1:] if address.key is not None else use.steps:
        if (key := _constant_key(step)) is None:
            break
        path.append(key)
    return value_at(values, tuple(path))


def _constant_key(step: str) -> str | int | None:
    """The attribute name or constant index in one step of a reference. None for a computed one, as in `[var.i]`."""
    if not step.startswith("["):
        return step
    with suppress(ValueError):
        key = json.loads(step[1:-1])
        return key if isinstance(key, int) or (isinstance(key, str) and "{" not in key) else None
    return None
