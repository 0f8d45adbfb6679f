"""Which engine a checkout says that it runs on."""

import re
from collections.abc import Mapping

from tfmend.evidence.config.declarations import Declarations, source_of
from tfmend.evidence.engines import TERRAFORM, TOFU, EngineVersion

_OWN_FILES = {".opentofu-version": TOFU, ".terraform-version": TERRAFORM}
_TOOL_LISTS = (".tool-versions", "mise.toml", ".mise.toml")
VERSION_FILES = (*_OWN_FILES, *_TOOL_LISTS)

_TOOL = re.compile(r"""^[ \t]*"?(opentofu|terraform)"?[ \t=]+["']?(\S*)""", re.MULTILINE)
_EXACT = re.compile(r"\s*v?([0-9]+\.[0-9]+(?:\.[0-9]+)?)")
_AT_LEAST = re.compile(r'(?:"|,)\s*(?:>=|>|~>|=)?\s*v?([0-9]{1,6})\.([0-9]{1,6})')


def pinned(files: Mapping[str, str]) -> list[EngineVersion]:
    """What one folder's version files name. A word such as `latest` leaves the version empty."""
    named = [(engine, files[name]) for name, engine in _OWN_FILES.items() if name in files]
    for name in _TOOL_LISTS:
        named += [(TERRAFORM if tool == TERRAFORM else TOFU, text) for tool, text in _TOOL.findall(files.get(name, ""))]
    return [EngineVersion(engine, found[1] if (found := _EXACT.match(text)) else "") for engine, text in named]


def oldest_allowed(module: Declarations) -> tuple[int, ...]:
    """The major and minor version below which required_version refuses an engine."""
    constraints = (source_of(body, "required_version") for _, body in module.each_body(("terraform",)))
    return max((tuple(map(int, each)) for text in constraints for each in _AT_LEAST.findall(text)), default=())
