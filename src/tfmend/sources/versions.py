"""The engine that a root module's surroundings name."""

from pathlib import Path

from tfmend.evidence.config.versions import VERSION_FILES, pinned
from tfmend.evidence.engines import TERRAFORM, TOFU, EngineVersion, engine_of_provider
from tfmend.sources.files import head_text


def declared_engine(root: Path, name: str = "") -> EngineVersion:
    """The engine that the nearest version file names. With `name`, only those of that engine count."""
    sign = TOFU if engine_by_signs(root) == TOFU else ""
    here = root.resolve()
    for folder in (here, *here.parents):
        files = {each: head_text(folder / each) for each in VERSION_FILES if (folder / each).is_file()}
        pins = [each for each in pinned(files) if name in ("", each.name)]
        if len({each.name for each in pins}) > 1:  # with no other sign, either may run it
            return next(each for each in pins if each.name == TOFU) if sign else EngineVersion(TOFU)
        if pins:
            return pins[0]
        if (folder / ".git").exists():
            break
    return EngineVersion(name or sign)


def engine_by_signs(root: Path) -> str:
    """The engine that its files are for, or that wrote its lock file. Empty if nothing shows."""
    lock = head_text(root / ".terraform.lock.hcl")
    if '"tofu init"' in lock or any(root.glob("*.tofu")) or any(root.glob("*.tofu.json")):
        return TOFU
    return TERRAFORM if '"terraform init"' in lock else engine_of_provider(lock)
