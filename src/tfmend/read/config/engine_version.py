"""Which engine and version a checkout asks for, in version managers' files and in `required_version`."""

import re
import tomllib
from collections.abc import Iterator, Mapping

from tfmend.lazy import pattern
from tfmend.read.config.expressions import source_of
from tfmend.read.config.modules import Module, is_override
from tfmend.read.engines import TERRAFORM, TOFU, EngineVersion

_SINGLE_TOOL_FILES = {".opentofu-version": TOFU, ".terraform-version": TERRAFORM}
_ASDF_FILE = ".tool-versions"
_MISE_FILES = ("mise.toml", ".mise.toml")
VERSION_FILES = (*_SINGLE_TOOL_FILES, _ASDF_FILE, *_MISE_FILES)
LANGUAGE = ("language",)
"""The labels of the `language` block, which only OpenTofu 1.12 and later accept."""

_TOOLS = {"opentofu": TOFU, "terraform": TERRAFORM}
_ASDF_LINE = pattern(r"^[ \t]*(\S+)[ \t]+(\S+)", re.MULTILINE)
_EXACT = pattern(r"\s*v?([0-9]+\.[0-9]+(?:\.[0-9]+)?)")
_CONSTRAINT = pattern(r'[",]\s*([<>!]?=|[<>]|~>|)\s*v?([0-9]{1,6}(?:\.[0-9]{1,6}){0,2})')


def pinned(files: Mapping[str, str]) -> list[EngineVersion]:
    """The engines that one folder's version files pin, given the files' text by name.

    A version that is not a number, such as `latest`, is left empty.
    """
    tools = _ASDF_LINE.findall(files.get(_ASDF_FILE, ""))
    tools += [entry for name in _MISE_FILES for entry in _mise_tools(files.get(name, ""))]
    named = [(engine, files[name]) for name, engine in _SINGLE_TOOL_FILES.items() if name in files]
    named += [(_TOOLS[tool], text) for tool, text in tools if tool in _TOOLS]
    return [EngineVersion(engine, exact[1] if (exact := _EXACT.match(text)) else "") for engine, text in named]


def oldest_allowed(module: Module) -> tuple[int, ...]:
    """The oldest major and minor version that the module accepts. Empty if it sets no lower bound."""
    bounds = [version[:2] for operator, version in _constraints(module) if operator not in ("<", "<=", "!=")]
    return max([*bounds, (1, 12) if LANGUAGE in module else ()])


def allows_only_before(module: Module, minor: tuple[int, int]) -> bool:
    """Whether the module's required_version refuses that minor version, such as (1, 12), and all later ones."""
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


def _mise_tools(text: str) -> Iterator[tuple[str, str]]:
    """Each tool in a mise file with the first of its versions, which is the one that mise runs.

    A tool's name may begin with its source, as in `aqua:opentofu/opentofu`. Only the last part is returned.
    """
    try:
        tools = tomllib.loads(text).get("tools")
    except (ValueError, RecursionError):
        return
    for name, value in tools.items() if isinstance(tools, dict) else ():
        first = value[0] if isinstance(value, list) and value else value
        yield re.split("[:/]", name)[-1], str(first.get("version") if isinstance(first, dict) else first)


def _constraints(module: Module) -> list[tuple[str, tuple[int, ...]]]:
    """The operator and version of each required_version constraint. An override file replaces the earlier ones."""
    texts: list[str] = []
    for file, body in module.unmerged_bodies(("terraform",)):
        if text := source_of(body, "required_version"):
            texts = [text] if is_override(file) else [*texts, text]
    constraints = (constraint for text in texts for constraint in _CONSTRAINT.findall(text))
    return [(operator, tuple(map(int, version.split(".")))) for operator, version in constraints]
