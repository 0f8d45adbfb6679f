"""Damaged bytes give an error or a report, never a crash. `python -m tests.read.test_damage SECONDS` fuzzes on."""

import io
import sys
import tempfile
import time
import zipfile
from contextlib import suppress
from pathlib import Path
from random import Random

import pytest

from tests.support import FIXTURES, INCIDENTS, incident
from tfmend.errors import TfmendError
from tfmend.read.address import parse_address
from tfmend.report.json_report import json_report
from tfmend.report.junit import junit_report
from tfmend.report.markdown import markdown_report
from tfmend.report.text import text_report

MIXES = [
    {"plan": "tfplan", "state": "terraform.tfstate", "logs": "apply.log"},
    {"plan": "more/plan.json", "state": "more/state.json", "logs": "apply.log"},
    {"state": "terraform.tfstate", "logs": "more/plan.log"},
]
SPLICES = [
    b"null",
    b"[]",
    b"{}",
    b'"',
    b"\\",
    b"\n",
    b"}",
    b"-1",
    b"1e999",
    b"true",
    b'"\\ud800"',
    b"\\ud800",
    b"\xff",
    b"\0",
    b"[0]",
]


def damage(data, rng):
    if data.startswith(b"PK") and rng.random() < 0.9:  # inside the zip, or only its checksums would be tested
        source, out = zipfile.ZipFile(io.BytesIO(data)), io.BytesIO()
        victim = rng.choice([*source.namelist(), "tfplan", "tfplan"])
        with zipfile.ZipFile(out, "w") as target:
            for name in source.namelist():
                target.writestr(name, damage(source.read(name), rng) if name == victim else source.read(name))
        return out.getvalue()
    for _ in range(rng.choice([1, 1, 2, 6])):
        at, other = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        piece, skip = rng.choice(
            [
                (rng.randbytes(1), 1),
                (rng.choice(SPLICES), rng.randrange(9)),
                (data[other : other + 80], 0),
                (b"", rng.randrange(200)),
            ]
        )
        data = data[:at] + piece + data[at + skip :]
    return data


def outcome(seed, scratch):
    rng = Random(seed)
    folder, mix = FIXTURES / rng.choice(INCIDENTS), dict(rng.choice(MIXES))
    role = rng.choice(list(mix))
    (scratch / "damaged").write_bytes(damage((folder / mix[role]).read_bytes(), rng))
    mix[role] = scratch / "damaged"
    with suppress(ValueError):
        address = parse_address(damage(b'module.m["a\\u00e9"].a_b.c[0]', rng).decode("latin-1"))
        assert parse_address(str(address)) == address
    try:
        report = incident(folder, **mix | {"logs": [mix["logs"]]}).report()
        # Values are decoded late, so a report can be the first to meet the damage.
        texts = [json_report(report), markdown_report(report), junit_report(report)]
        texts += (line.text for line in text_report(report))
    except TfmendError:
        return "error"
    assert "".join(texts).encode(errors="backslashreplace")
    return "report"


@pytest.mark.parametrize("first", range(0, 400, 100))
def test_damage_gives_an_error_or_a_report(first, tmp_path):
    assert {outcome(seed, tmp_path) for seed in range(first, first + 100)} == {"error", "report"}


if __name__ == "__main__":
    deadline, seed = time.monotonic() + float(sys.argv[1]), 1000
    with tempfile.TemporaryDirectory() as folder:
        while time.monotonic() < deadline:
            try:
                outcome(seed := seed + 1, Path(folder))
            except Exception as crash:
                print(f"seed {seed}: {crash!r:.200}")
    print(f"{seed - 1000} inputs")
