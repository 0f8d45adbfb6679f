"""Keeping secrets out of the error text that a report quotes."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from tfmend.address import Address
from tfmend.diagnosis.failures import error_text
from tfmend.evidence.bundle import Evidence
from tfmend.evidence.log.model import Verb
from tfmend.evidence.state import State
from tfmend.evidence.values import leaves

MASK = "(sensitive)"
_SHORT = 6

# Older engines do not record which attributes a provider's schema calls sensitive, so names count too.
_SECRET_WORDS = (
    r"passw(?:or)?d|passphrase|secret|token|(?:private|access|api|primary|secondary)_?key|connection_?string"
)
_SECRET_NAME = re.compile(
    rf"(?:{_SECRET_WORDS})(?:_(?:string|binary|data|value|pem|key|openssh))?$|^(?:value|plaintext)$", re.IGNORECASE
)
_LOOKS_SECRET = re.compile(
    rf"""((?:{_SECRET_WORDS}|signature|sig)["']?=["']?|(?:{_SECRET_WORDS})["']\s?:\s?["']|Bearer\ )[^\s"'&,;]{{4,}}+
    | (://[^\s/:@]{{1,200}}+:)[^\s/@]{{1,200}}+(?=@)
    | -----BEGIN\ [A-Z\ ]{{0,30}}PRIVATE\ KEY-----[^-]*+""",
    re.IGNORECASE | re.VERBOSE,
)


class Masker:
    """Built from the texts that it will mask, so that a large state's secrets are each looked at once."""

    def __init__(self, evidence: Evidence, texts: Iterable[str], failed: Collection[Address]) -> None:
        squeezed = "\0".join({_squeeze(text) for text in texts})
        starts = {squeezed[index : index + _SHORT] for index in range(len(squeezed))}
        secrets = {
            _squeeze(form) for value in (_secrets(evidence, failed) if squeezed else ()) for form in _forms(value)
        }
        self._long = [each for each in secrets if each[:_SHORT] in starts and len(each) >= _SHORT and each in squeezed]
        self._short = {each for each in secrets if 0 < len(each) < _SHORT and each in squeezed}

    def __call__(self, text: str) -> str:
        # The engine wraps long lines, so a secret is found with its spaces ignored.
        squeezed = _squeeze(text)
        spans = [
            (found.start(), found.end())
            for each in self._long
            if each in squeezed
            for found in re.finditer(re.escape(each), squeezed)
        ]
        if spans:
            places = [index for index, char in enumerate(text) if not char.isspace()]
            hidden = {index for start, end in spans for index in range(places[start], places[end - 1] + 1)}
            text = "".join(
                char if index not in hidden else "" if index - 1 in hidden else MASK for index, char in enumerate(text)
            )
        for each in self._short:
            text = re.sub(rf"(?<!\w){re.escape(each)}(?!\w)", MASK, text)
        return _LOOKS_SECRET.sub(lambda found: (found[1] or found[2] or "") + MASK, text)


def masker_for(evidence: Evidence) -> Masker:
    texts = [error_text(error) for run in evidence.runs for error in run.errors]
    failed = {address for run in evidence.runs for address in run.errors_by_address if address}
    for address, id_ in _unrecorded(evidence):
        failed.add(address)
        texts += [id_] if id_ else []  # an orphan's id may go into an import
    return Masker(evidence, texts, failed)


def _unrecorded(evidence: Evidence) -> Iterator[tuple[Address, str | None]]:
    """Operations that did not finish, and finished creates that state lacks, with their ids."""
    for run in evidence.runs:
        for address, operations in run.operations.items():
            last = next((each for each in operations if each.verb is Verb.CREATE), operations[-1])
            item = evidence.state.objects.get(address) if evidence.state else None
            if not last.finished:
                yield address, None
            elif last.verb is Verb.CREATE and last.id and (item is None or item.id != last.id):
                yield address, last.id


def _squeeze(text: str) -> str:
    return "".join(text.split())


def _forms(value: Any) -> Iterator[str]:
    """An error may quote a secret escaped, or quote one line or one field of it."""
    for _, leaf in leaves(value):
        if isinstance(leaf, str):
            yield from (
                leaf,
                json.dumps(leaf)[1:-1],
                json.dumps(leaf, ensure_ascii=False)[1:-1],
                quote(leaf, safe="", errors="replace"),
            )
            parts = leaf.splitlines()
            with suppress(ValueError, RecursionError):
                parts += (
                    [part for _, part in leaves(json.loads(leaf)) if isinstance(part, str)] if leaf[:1] == "{" else []
                )
            yield from (part for part in parts if len(part) >= _SHORT)
        elif isinstance(leaf, int | float) and not isinstance(leaf, bool) and len(str(leaf)) > 3:
            yield str(leaf)


def _secrets(evidence: Evidence, failed: Collection[Address]) -> Iterator[Any]:
    plans = [plan for plan, _ in evidence.attempts] + ([evidence.next_plan] if evidence.next_plan else [])
    declared = evidence.config.sensitive_variables() if evidence.config else []
    sensitive = {name for name, _ in declared}
    yield from evidence.local_secrets
    yield from (default for _, default in declared)
    for plan in plans:
        yield from plan.secrets()
        for name, value in (plan.variables or {}).items():
            yield from [value] if name in sensitive else _by_name(value, name)
        for address in failed:
            if (change := plan.changes.get(address)) and (details := change.details()):
                yield from _by_name(dict(details.after))
    for state in filter(None, (evidence.state, evidence.stale_backend)):
        yield from state.secrets()
        yield from _state_by_name(state, failed)


def _state_by_name(state: State, failed: Collection[Address]) -> Iterator[Any]:
    has_such_names: dict[str, bool] = {}
    for address, item in state.objects.items():
        if has_such_names.get(address.type, True) or address in failed:
            attributes = state.attributes(item)
            has_such_names.setdefault(address.type, any(_SECRET_NAME.search(name) for name, _ in leaves(attributes)))
            yield from _by_name(attributes)


def _by_name(value: Any, name: str = "") -> Iterator[str]:
    named = leaves(value, name)
    return (
        leaf for key, leaf in named if isinstance(leaf, str) and len(leaf) >= _SHORT and _SECRET_NAME.search(key[-40:])
    )
