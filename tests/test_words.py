"""What a user reads is in plain words and whole sentences."""

import re

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from tests.frozen import GOLDEN
from tfmend.cli.main import app
from tfmend.errors import TfmendError

PRIVATE_TERMS = re.compile(
    r"\b(ow(e[sd]?|ing)|debts?|pays?|paid|settle[sd]?|standing|lapse[sd]?|forgive[ns]?|vouch\w*|doubts?|unsure|unseen"
    r"|all-clear|ledgers?|receipts?|kept runs?|obstacles?|hindrances?|hazards?|objections?|departures?|flaws?"
    r"|attempts?|accounts?|rulings?|outlooks?)\b",
    re.IGNORECASE,
)
# Flags, commands and JSON keys keep their names, and a provider's error is quoted as it is.
NOT_TERMS = re.compile(r"--forgive|if-owed|\b(hazards|unseen|receipts):|number\s+of\s+attempts")


def private_terms(text):
    return [found[0] for found in PRIVATE_TERMS.finditer(NOT_TERMS.sub("", text))]


@pytest.mark.parametrize("path", sorted((GOLDEN / "reports").iterdir()), ids=lambda path: path.stem)
def test_no_report_has_a_private_term(path):
    assert private_terms(path.read_text(encoding="utf-8")) == []


def test_no_help_has_a_private_term():
    for words in ([], *([name] for name in get_command(app).commands)):
        result = CliRunner().invoke(app, [*words, "--help"], env={"COLUMNS": "200"})
        assert (result.exit_code, private_terms(result.stdout)) == (0, []), words


@pytest.mark.parametrize(
    ("source", "problem", "sentence"),
    [
        ("tfplan", "it is not a file", "tfplan is not a file."),
        ("the state", "it is locked", "The state is locked."),
        ("aws_instance.Web", "its id is new", "aws_instance.Web's id is new."),
        (".", "it holds no plan", "The current folder holds no plan."),
        ("s3://a/b", "permission was denied", "For s3://a/b, permission was denied."),
    ],
)
def test_an_error_is_a_sentence(source, problem, sentence):
    assert TfmendError(source, problem, "Try again.").in_full == f"{sentence} Try again."
