"""The engine that a root module's surroundings name."""

from pathlib import Path

from tfmend.evidence.config.versions import VERSION_FILES, pinned
from tfmend.evidence.engines import TOFU, EngineVersion, engine_of_provider
from tfmend.text import decode

MAX_BYTES = 1 << 20


def declared_engine(root: Path, name: str = "") -> EngineVersion:
    """The engine that the nearest version file names. With `name`, only those of that engine count."""
    sign = TOFU if _has_signs_of_tofu(root) else ""
    here = root.resolve()
    for folder in (here, *here.parents):
        files = {each: _text(folder / each) for each in VERSION_FILES if (folder / each).is_file()}
        pins = [each for each in pinned(files) if name in ("", each.name)]
        if len({each.name for each in pins}) > 1:  # with no other sign, either may run it
            return next(each for each in pins if each.name == TOFU) if sign else EngineVersion(TOFU)
        if pins:
            return pins[0]
        if (folder / ".git").exists():
            break
    return EngineVersion(name or sign)


def _has_signs_of_tofu(root: Path) -> bool:
    lock = root / ".terraform.lock.hcl"
    is_locked = lock.is_file() and engine_of_provider(_text(lock)) == TOFU
    return is_locked or any(root.glob("*.tofu")) or any(root.glob("*.tofu.json"))


def _text(path: Path) -> str:
    with path.open("rb") as stream:
        return decode(stream.read(MAX_BYTES))
