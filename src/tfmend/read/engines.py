"""Which engine made the evidence, and the behaviour that depends on it."""

import re
from dataclasses import dataclass

TERRAFORM, TOFU, TERRAGRUNT = "terraform", "tofu", "terragrunt"


@dataclass(frozen=True)
class EngineVersion:
    """Either part is empty when the evidence does not show it."""

    name: str = ""
    version: str = ""

    def filled_from(self, other: "EngineVersion") -> "EngineVersion":
        return EngineVersion(self.name or other.name, self.version or other.version)

    @property
    def numbers(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"[0-9]{1,6}", self.version)[:3]))

    @property
    def has_replace_race(self) -> bool:
        """Whether a parallel plan with -replace flags can drop triggered replacements."""
        return self.name == TOFU or self.numbers < (1, 14, 1)

    @property
    def checks_variables_at_apply(self) -> bool:
        """OpenTofu refuses a saved plan whose -var overrode terraform.tfvars, unless it is given that -var again."""
        return self.name == TOFU and self.numbers >= (1, 11)

    @property
    def takes_early_variables_at_apply(self) -> bool:
        """For backend and encryption blocks. Before 1.11, OpenTofu refuses any -var beside a saved plan."""
        return self.numbers >= (1, 11)

    @property
    def fires_on_create(self) -> bool | None:
        """Whether a trigger that is only created fires. None when the evidence cannot tell."""
        if self.name == TERRAFORM or () < self.numbers < (1, 12):
            return False
        return True if self.name == TOFU and self.numbers else None


def engine_of_provider(provider: str) -> str:
    """OpenTofu can use Terraform's registry as well, so only its own registry is a sign."""
    return TOFU if "registry.opentofu.org/" in provider else ""
