"""Which input variables hold secrets."""

from collections.abc import Collection, Iterator
from typing import Any

from tfmend.diagnosis.secrets.literals import literals_in
from tfmend.diagnosis.secrets.names import could_be_secret, is_secret_name, named_secrets
from tfmend.evidence.config.modules import Config
from tfmend.evidence.values import leaves

_MARKS = ("sensitive", "ephemeral")


def marked_variables(config: Config | None) -> frozenset[str]:
    """The sensitive or ephemeral variables of every module, since a root often hands a value on by the same name."""
    return frozenset(name for name, texts in _declarations(config) if _is_marked(texts))


def secret_defaults(config: Config | None) -> Iterator[Any]:
    for name, texts in _declarations(config):
        marked = [name] if _is_marked(texts) else []
        if marked or is_secret_name(name.removesuffix("s")):
            for text in texts:
                yield from variable_secrets(name, literals_in(text).get("default"), marked)


def variable_secrets(name: str, value: Any, marked: Collection[str]) -> Iterator[Any]:
    if name in marked:
        yield value
    elif isinstance(value, dict | list) and is_secret_name(name.removesuffix("s")):
        yield from (leaf for _, leaf in leaves(value) if could_be_secret(leaf, 6))
    else:
        yield from named_secrets(value, name)


def _declarations(config: Config | None) -> Iterator[tuple[str, list[str]]]:
    """Each variable's block, and its overrides."""
    for module in set(config.modules.values()) if config else ():
        for name in module.names("variable"):
            yield name, module.texts(("variable", name))


def _is_marked(texts: list[str]) -> bool:
    bodies = (literals_in(text) for text in texts if any(mark in text for mark in _MARKS))
    return any(body.get(mark, False) not in (False, "false") for body in bodies for mark in _MARKS)
