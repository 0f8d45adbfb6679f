"""Which engine, Terraform or OpenTofu, made a plan, a log or a state, and the behaviour that differs by version."""

import re
from dataclasses import dataclass

TERRAFORM, TOFU, TERRAGRUNT = "terraform", "tofu", "terragrunt"


@dataclass(frozen=True)
class EngineVersion:
    """An engine's name and version. Either is empty when the evidence does not show it."""

    name: str = ""
    version: str = ""

    def filled_from(self, other: "EngineVersion") -> "EngineVersion":
        return EngineVersion(self.name or other.name, self.version or other.version)

    @property
    def numbers(self) -> tuple[int, ...]:
        """The version as numbers: "1.9.5" gives (1, 9, 5). An unknown version gives (), which sorts first."""
        return tuple(map(int, re.findall(r"[0-9]{1,6}", self.version)[:3]))

    @property
    def has_replace_race(self) -> bool:
        """Whether the engine has the bug in which a parallel plan with -replace flags drops triggered replacements.

        Terraform fixed it in 1.14.1, and OpenTofu has not. An unknown version is taken to have the bug.
        """
        return self.name == TOFU or self.numbers < (1, 14, 1)

    @property
    def checks_variables_at_apply(self) -> bool:
        """Whether a saved plan whose -var overrode terraform.tfvars is refused without that same -var."""
        return self.name == TOFU and self.numbers >= (1, 11)

    @property
    def takes_early_variables_at_apply(self) -> bool:
        """Whether -var may be given with a saved plan, as variables in OpenTofu's backend and encryption blocks need.

        Before 1.11, OpenTofu refuses any -var there.
        """
        return self.numbers >= (1, 11)

    @property
    def fires_on_create(self) -> bool | None:
        """Whether replace_triggered_by fires when the resource that it names is newly created.

        It does in OpenTofu 1.12 and later. None when too little is known about the engine to tell.
        """
        if self.name == TERRAFORM or () < self.numbers < (1, 12):
            return False
        return True if self.name == TOFU and self.numbers else None


def engine_of_provider(provider: str) -> str:
    """TOFU if the provider comes from OpenTofu's registry, and otherwise empty.

    Terraform's registry proves nothing, since OpenTofu can use it too.
    """
    return TOFU if "registry.opentofu.org/" in provider else ""
