import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from tests.story import FAILED, LAST
from tests.support import incident
from tfmend.cli.output import show
from tfmend.read.address import Address, parse_address
from tfmend.read.remarks import Remark, RemarkKind
from tfmend.report.github import annotations, step_outputs
from tfmend.report.json_report import dump
from tfmend.report.junit import junit_report
from tfmend.report.markdown import markdown_report
from tfmend.report.text import text_report

NASTY = [
    "a|b\\|",
    "`` ``` `",
    '"]; click n0 "x',
    "<img src=x>]]>&",
    "\n::error::x %0A",
    "##[error]x ##vso[task.x]",
    "\x1b[2J\x07",
    "[a](b) **c** @d",
]


def lost_report(story, addresses, error="no"):
    story.resource("cloud_vm.t", ["update"], size="large")
    for address in addresses:
        story.resource(str(address), LAST, triggers="cloud_vm.t")
    story.updated("cloud_vm.t", size="large").log(f"{addresses[0]}: Creating...").error(addresses[0], error).log(FAILED)
    return incident(story.write()).report()


@pytest.fixture
def nasty(story):
    return lost_report(story, [Address("", "cloud_vm", "d", key) for key in NASTY], " ".join(NASTY).replace("\n", " "))


def test_markdown_keeps_text_as_text(nasty):
    tokens = MarkdownIt().enable("table").parse(markdown_report(nasty))

    inline = [child for token in tokens for child in token.children or ()]
    cells = [tokens[index + 1] for index, token in enumerate(tokens) if token.type == "td_open"]
    owed = [cells[index + 1] for index, cell in enumerate(cells) if cell.content in ("**lost**", "**at risk**")]
    assert sorted(parse_address(cell.children[0].content).key for cell in owed) == sorted(NASTY)
    assert {each.content for each in inline if each.type == "html_inline"} == {"<br>"}
    assert not [each for each in inline if each.type in ("link_open", "image")]
    assert {token.info for token in tokens if token.type == "fence"} == {"mermaid", "text", "sh"}
    pictures = [token.content.splitlines()[1:] for token in tokens if token.info == "mermaid"]
    node = r'  (n\d+ --> )?n\d+(\["[\w .,()#;-]+(<br>(lost|failed|waits))?"\](:::\w+)?)?|  classDef .*'
    assert pictures and all(re.fullmatch(node, line) for picture in pictures for line in picture)


def test_junit_keeps_text_as_text(nasty):
    failed = [
        case
        for case in ElementTree.fromstring(junit_report(nasty)).iter("testcase")
        if case.find("failure") is not None
    ]
    assert sorted(parse_address(case.get("name")).key for case in failed) == sorted(NASTY)


def test_no_line_is_a_ci_command_but_the_annotation(nasty, capsys):
    show(text_report(nasty))
    (annotation,) = annotations(nasty, "a,b")

    text = capsys.readouterr().out + annotation.removeprefix("::error ")
    assert not re.search(r"::error|##\[|##vso|[\x00-\x09\x0b-\x1f]", text)
    assert annotation.startswith("::error file=a%2Cb/main.tf,") and not re.search("\n|%0A", annotation)
    assert len(step_outputs(nasty).splitlines()) == 4


def test_one_annotation_names_each_instance_whose_update_failed(story):
    for each in ("cloud_db.main[0]", "cloud_db.main[1]"):
        story.resource(each, ["update"], size="large").updating(each).error(each, "AccessDenied")
        story.saved(each, size="large")
    (annotation,) = annotations(incident(story.write()).report(), ".")

    assert "update at risk::cloud_db.main[0], cloud_db.main[1]: " in annotation


def test_one_annotation_names_each_instance_whose_action_is_lost(story):
    story.version = "1.16.0"
    for each in ("cloud_vm.a[0]", "cloud_vm.a[1]"):
        story.resource(each, ["update"], size="large").action("purge", each).updated(each, size="large")
    (annotation,) = annotations(incident(story.log(FAILED).write()).report(), ".")

    assert "(after_update of cloud_vm.a[0]), action.cloud_run.purge (after_update of cloud_vm.a[1]): " in annotation


def test_text_says_how_many_notes_it_leaves_out(story):
    found = incident(story.resource("cloud_vm.a", ["update"], size="large").write())
    notes = tuple(Remark(RemarkKind.NO_LOG, f"plan-{number}") for number in range(15))
    lines = text_report(replace(found, findings=replace(found.findings, notes=notes)).report())

    assert any(each.text.startswith("And 3 more notes") for each in lines)


@pytest.mark.parametrize("key", ["k", "<" * 400])
def test_markdown_stays_under_the_comment_limit_and_says_what_it_cut(story, key):
    text = markdown_report(
        lost_report(story, [Address("", "cloud_vm", f"d{number % 100}", f"{key}{number}") for number in range(2000)])
    )

    assert len(text.encode()) < 65_536
    assert "more instances" in text and "too long for a comment" in text


def test_a_file_name_that_is_not_unicode_still_gives_json():
    assert json.loads(dump({"file": "caf\udce9.log"}).encode()) == {"file": "caf\udce9.log"}
