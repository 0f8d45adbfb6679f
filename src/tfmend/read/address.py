"""Parsing and printing addresses, such as `module.app["a"].aws_instance.web[0]`. All of tfmend does so here."""

import re
import unicodedata
from functools import lru_cache

from msgspec import Struct

from tfmend.lazy import pattern

Key = int | str | None
OUTPUT = "output"

# HCL names follow Unicode's ID_Start and ID_Continue, which include combining marks that \w lacks. A list of those
# characters is slow to compile and differs by Unicode version. So outside ASCII, NAME accepts every character except
# the spaces, punctuation and box-drawing characters that can surround a name in a log.
_NOT_IN_NAME = r"\s\x00-,./:-@\[-^`{-\xa9\xab\xbb\u2000-\u203e\u2190-\u27bf\ud800-\udfff\ufeff\ufffd"
NAME = rf"(?![\d-])[^{_NOT_IN_NAME}]++"
QUOTED = r'"(?>[^"\\\n]++|\\.)*+"'
_KEY = rf"\[(?:[0-9]{{1,18}}|{QUOTED})\]"
_MODULES = rf"(?>module\.{NAME}(?:{_KEY})?\.)*+"
ADDRESS = rf"{_MODULES}(?:(?:data|ephemeral)\.)?{NAME}\.{NAME}(?:{_KEY})?"

ACTION = rf"{_MODULES}action\.{NAME}\.{NAME}(?:{_KEY})?"

_ACTION_PARTS = pattern(rf"({_MODULES})action\.({NAME})\.({NAME})({_KEY})?")
_PARTS = pattern(rf"({_MODULES})(?:(data|ephemeral)\.|resource\.)?({NAME})\.({NAME})({_KEY})?")
MODULE_CALL = pattern(rf"module\.({NAME})({_KEY})?")
_ESCAPE = pattern(r"\\(?:u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)|\$\$\{|%%\{")
_ESCAPED = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t", "${": "$${", "%{": "%%{"}
_UNESCAPED = {escaped: plain for plain, escaped in _ESCAPED.items()}
_MAY_NEED_ESCAPE = pattern(r'["\\]|[$%]\{|[^ -~]')


class Address(Struct, frozen=True, order=True, cache_hash=True, array_like=True):
    """One instance of a resource or an action. `module` is the module instance, empty for the root."""

    module: str
    type: str
    name: str
    key: Key = None
    mode: str = "managed"

    def __str__(self) -> str:
        module = f"{self.module}." if self.module else ""
        mode = "" if self.mode == "managed" else f"{self.mode}."
        return f"{module}{mode}{self.type}.{self.name}{_print_key(self.key)}"

    @property
    def resource(self) -> "Address":
        """The resource in the same module instance, without the instance key."""
        return Address(self.module, self.type, self.name, None, self.mode)

    @property
    def block(self) -> str:
        """The address of the configuration block, with no module or instance keys: `module.app.aws_instance.web`.

        This is how the `dependencies` in a state name a managed resource.
        """
        return f"{_without_keys(self.module)}{self.type}.{self.name}"

    @property
    def is_action(self) -> bool:
        return self.mode == "action"

    def sort_key(self) -> tuple[str, str, str, int, str]:
        """Orders addresses with any mix of key types, and puts `[2]` before `[10]`."""
        number = self.key if isinstance(self.key, int) else -1
        return self.module, self.type, self.name, number, self.key if isinstance(self.key, str) else ""


def output_address(name: str) -> Address:
    """The address of a root output, which prints as `output.NAME`."""
    return Address("", OUTPUT, name)


@lru_cache(maxsize=65536)
def parse_address(text: str) -> Address:
    """Raises ValueError for anything but the address of a resource instance."""
    match = _PARTS.fullmatch(text)
    if not match or match[3] == "module":
        raise ValueError("not a resource instance address")
    modules, mode, type_, name, key = match.groups()
    return Address(parse_module(modules[:-1]), type_, name, _parse_key(key), mode or "managed")


def parse_action(text: str) -> Address:
    """Raises ValueError for anything but the address of an action's instance."""
    match = _ACTION_PARTS.fullmatch(text)
    if not match:
        raise ValueError("not an action instance address")
    modules, type_, name, key = match.groups()
    return Address(parse_module(modules[:-1]), type_, name, _parse_key(key), "action")


@lru_cache(maxsize=65536)
def parse_module(text: str) -> str:
    """The canonical spelling of a module instance; engine versions differ in how they escape keys."""
    if text and not re.fullmatch(_MODULES, text + "."):
        raise ValueError("not a module instance address")
    return ".".join(f"module.{name}{_print_key(_parse_key(key))}" for name, key in MODULE_CALL.findall(text))


@lru_cache(maxsize=65536)
def module_calls(module: str) -> tuple[str, ...]:
    """The names of the module calls in a module instance: `module.a[0].module.b` gives ("a", "b")."""
    return tuple(name for name, _ in MODULE_CALL.findall(module))


def quote(text: str) -> str:
    """The text as an HCL string literal, with quotes and escapes."""
    return f'"{_MAY_NEED_ESCAPE.sub(_escape, text)}"'


def unquote(quoted: str) -> str:
    """The value of an HCL string literal that holds no interpolation."""
    text = quoted[1:-1]
    if "\\" in text or "{" in text:
        text = _ESCAPE.sub(_unescape, text)
    return unicodedata.normalize("NFC", text)


@lru_cache(maxsize=65536)
def _without_keys(module: str) -> str:
    return "".join(f"module.{call}." for call in module_calls(module))


def _unescape(match: re.Match[str]) -> str:
    escape = match[0]
    if escape in _UNESCAPED:
        return _UNESCAPED[escape]
    if len(escape) == 2 or int(escape[2:], 16) > 0x10FFFF:
        raise ValueError("not a valid escape")
    return chr(int(escape[2:], 16))


def _parse_key(text: str | None) -> Key:
    if not text:
        return None
    return unquote(text[1:-1]) if text[1] == '"' else int(text[1:-1])


@lru_cache(maxsize=65536)
def _print_key(key: Key) -> str:
    if isinstance(key, str):
        return f"[{quote(key)}]"
    return "" if key is None else f"[{key}]"


def _escape(match: re.Match[str]) -> str:
    text = match[0]
    if text in _ESCAPED:
        return _ESCAPED[text]
    if text.isprintable():
        return text
    return f"\\u{ord(text):04x}" if ord(text) < 0x10000 else f"\\U{ord(text):08x}"
