"""What an import leaves undone that the create would have done."""

import pytest

from tests.story import Story
from tests.support import incident
from tfmend.read.address import parse_address
from tfmend.recover.adoption.cautions import cautions_of
from tfmend.recover.adoption.results import Caution

DB = "cloud_db.main"


def cautions(story, body=""):
    story.blocks[DB] = f'resource "cloud_db" "main" {{\n{body}\n}}\n'
    evidence = incident(story.write(), **story.evidence).evidence
    return list(cautions_of(parse_address(DB), evidence.applies[-1].plan, evidence))


@pytest.fixture
def creates(tmp_path):
    return Story(tmp_path).resource(DB, ["create"])


@pytest.mark.parametrize(("when", "expected"), [("", [Caution.SKIPS_A_PROVISIONER]), ("when = destroy", [])])
def test_an_import_skips_only_a_provisioner_that_runs_at_creation(creates, when, expected):
    assert cautions(creates, f'provisioner "local-exec" {{\n{when}\ncommand = "true"\n}}') == expected


@pytest.mark.parametrize(("event", "expected"), [("AfterCreate", [Caution.SKIPS_AN_ACTION]), ("AfterUpdate", [])])
def test_an_import_skips_only_an_action_of_the_create(creates, event, expected):
    assert cautions(creates.action("seed", DB, event)) == expected


@pytest.mark.parametrize(
    ("action", "body", "expected"),
    [
        ("create", "password = random_password.db.result", [Caution.GETS_A_NEW_SECRET]),
        ("no-op", "password = random_password.db.result", []),
        ("create", "depends_on = [random_password.db]", []),
    ],
)
def test_a_secret_counts_if_it_is_made_anew_and_an_argument_uses_it(creates, action, body, expected):
    assert cautions(creates.resource("random_password.db", [action]), body) == expected
