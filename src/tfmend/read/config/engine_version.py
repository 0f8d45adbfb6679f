"""Which engine a checkout says that it runs on."""

import re
import tomllib
from collections.abc import Iterator, Mapping

from tfmend.lazy import pattern
from tfmend.read.config.expressions import source_of
from tfmend.read.config.modules import Module, is_override
from tfmend.read.engines import TERRAFORM, TOFU, EngineVersion

_OWN_FILES = {".opentofu-version": TOFU, ".terraform-version": TERRAFORM}
_ASDF_FILE = ".tool-versions"
_MISE_FILES = ("mise.toml", ".mise.toml")
VERSION_FILES = (*_OWN_FILES, _ASDF_FILE, *_MISE_FILES)
LANGUAGE = ("language",)
"""A block that only OpenTofu 1.12 and later accept."""

_TOOLS = {"opentofu": TOFU, "terraform": TERRAFORM}
_ASDF_LINE = pattern(r"^[ \t]*(\S+)[ \t]+(\S+)", re.MULTILINE)
_EXACT = pattern(r"\s*v?([0-9]+\.[0-9]+(?:\.[0-9]+)?)")
_CONSTRAINT = pattern(r'[",]\s*([<>!]?=|[<>]|~>|)\s*v?([0-9]{1,6}(?:\.[0-9]{1,6}){0,2})')


def pinned(files: Mapping[str, str]) -> list[EngineVersion]:
    """What one folder's version files name. A word such as `latest` leaves the version empty."""
    tools = _ASDF_LINE.findall(files.get(_ASDF_FILE, ""))
    tools += [each for name in _MISE_FILES for each in _mise_tools(files.get(name, ""))]
    named = [(engine, files[name]) for name, engine in _OWN_FILES.items() if name in files]
    named += [(_TOOLS[tool], text) for tool, text in tools if tool in _TOOLS]
    return [EngineVersion(engine, found[1] if (found := _EXACT.match(text)) else "") for engine, text in named]


def _mise_tools(text: str) -> Iterator[tuple[str, str]]:
    """Each tool and its first version, which runs. A name may start with its source: aqua:opentofu/opentofu."""
    try:
        tools = tomllib.loads(text).get("tools")
    except (ValueError, RecursionError):
        return
    for name, value in tools.items() if isinstance(tools, dict) else ():
        first = value[0] if isinstance(value, list) and value else value
        yield re.split("[:/]", name)[-1], str(first.get("version") if isinstance(first, dict) else first)


def oldest_allowed(module: Module) -> tuple[int, ...]:
    """The major and minor version below which the module refuses to run."""
    bounds = [version[:2] for operator, version in _constraints(module) if operator not in ("<", "<=", "!=")]
    return max([*bounds, (1, 12) if LANGUAGE in module else ()])


def allows_only_before(module: Module, minor: tuple[int, int]) -> bool:
    """Whether its required_version refuses that minor version and all later ones."""
    for operator, version in _constraints(module):
        if operator == "<":
            is_before = version <= (*minor, 0)
        elif operator == "~>":
            is_before = version[: max(len(version) - 1, 1)] < minor[: max(len(version) - 1, 1)]
        else:
            is_before = operator in ("", "=", "<=") and version[:2] < minor
        if is_before:
            return True
    return False


def _constraints(module: Module) -> list[tuple[str, tuple[int, ...]]]:
    texts: list[str] = []
    for file, body in module.each_body(("terraform",)):
        if text := source_of(body, "required_version"):
            texts = [text] if is_override(file) else [*texts, text]
    found = (each for text in texts for each in _CONSTRAINT.findall(text))
    return [(operator, tuple(map(int, version.split(".")))) for operator, version in found]
