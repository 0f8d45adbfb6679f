"""The text report fits on one screen, claims only what was checked, and ends with what to type."""

import json
import os
from contextlib import chdir

import pytest
from typer.testing import CliRunner

from tests.frozen import with_no_engine
from tests.story import LAST, Story
from tests.support import copy_of, incident
from tfmend.cli.main import app
from tfmend.report.lines import wrapped
from tfmend.report.text import text_report

ERRORS = (
    "api error ThrottlingException: Rate exceeded",
    "api error AccessDenied: User is not authorized to perform this operation",
    "timeout while waiting for state to become 'ready'",
    "api error LimitExceeded: The quota for this kind of resource is exceeded",
    "the API said no",
)


def printed(folder, *words):
    with chdir(folder), with_no_engine():
        result = CliRunner().invoke(app, words, catch_exceptions=False)
    return result.stdout.splitlines()


def at_eighty_columns(folder):
    with chdir(folder), with_no_engine():
        return [part for line in text_report(incident(".").report()) for part in wrapped(line, 80)]


def test_the_incident_of_the_readme_takes_twenty_lines_and_ends_with_two_commands(tmp_path):
    folder = copy_of("aws-throttled-deployment", tmp_path)
    os.utime(folder / "apply.log")  # An old log counts for less.

    lines = printed(folder, "analyze")

    assert len(at_eighty_columns(folder)) <= 20
    assert lines[-2:] == [
        "To finish:   tfmend resume",
        "Or by hand:  terraform apply -replace=aws_api_gateway_deployment.orders",
    ]


def test_a_failure_of_fifty_resources_takes_forty_lines(tmp_path):
    story = Story(tmp_path)
    for number in range(50):
        kind = ("vm", "queue", "bucket", "database", "route", "role", "function")[number % 7]
        trigger, address = f"cloud_image.release_{number % 10}", f"cloud_{kind}.service_{number}"
        if number < 10:
            story.resource(trigger, ["update"], size="large").updated(trigger, size="large")
        if number % 3:
            story.resource(address, LAST, triggers=trigger).log(f"{address}: Creating...")
        else:
            story.resource(address, ["update"], size="large").updating(address)
    for number, change in enumerate(change for change in story.changes if "service" in change["address"]):
        story.error(change["address"], ERRORS[number % len(ERRORS)])

    lines = at_eighty_columns(story.write())

    text = "\n".join(lines)
    assert len(lines) <= 40, text
    assert "50 failed" in text and "33 replacements are lost" in text and "tfmend resume" in lines[-1]


@pytest.mark.parametrize("error", ERRORS[:2])
def test_like_failures_are_one_entry_with_a_count(error, tmp_path):
    story, addresses = Story(tmp_path), [f"cloud_vm.web_{number}" for number in range(5)]
    for address in addresses:
        story.resource(address, ["create"]).log(f"{address}: Creating...")
    for address in addresses:
        story.error(address, error)

    text = " ".join(" ".join(printed(story.write(), "analyze")).split())

    assert (text.count("Failed:"), text.count(error.partition(": ")[2])) == (1, 1)
    assert "4 more failed like it." in text


def test_an_audit_of_part_of_a_life_does_not_say_that_nothing_is_lost(tmp_path):
    folder = copy_of("old-loss", tmp_path)
    *older, newest = sorted((folder / "history").iterdir(), key=lambda path: int(path.stem))
    for path in older:
        path.unlink()
    state = json.loads(newest.read_text())
    (folder / "history" / "0.tfstate").write_text(json.dumps(state | {"serial": state["serial"] - 1}))

    lines = printed(folder, "audit", "--history", "history")

    assert lines[0].startswith("The audit found no loss, but it could not check the whole life of"), lines
    assert "No replacement is lost" not in " ".join(lines)
