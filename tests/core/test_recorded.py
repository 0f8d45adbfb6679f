"""Every recorded incident, from every mix of evidence."""

import json

import pytest

from tests.support import FIXTURES, INCIDENTS, report, verdicts
from tfmend.errors import TfmendError

WORKERS = ["$${queue}", "eu: west", "night shift", "o'brien", r"say \"hi\"", "zürich"]
CELL = "module.cell[1].terraform_data"
TRUTH = {
    "aws-throttled-deployment": ({"aws_api_gateway_deployment.orders": "lost"}, ["throttled"]),
    "aws-hung-listener-rule": ({"terraform_data.cache_flush": "lost"}, ["interrupted"]),
    "aws-waf-propagation": ({"module.firewall.terraform_data.probe": "lost"}, ["propagation"]),
    "aws-same-id": ({"aws_kms_key.invoices": "lost", "aws_cloudwatch_log_group.audit": "done"}, ["throttled"]),
    "aws-denied-rotation": ({}, ["permission"]),
    "stranded-workers": (
        {"terraform_data.dispatcher": "lost"} | {f'terraform_data.worker["{key}"]': "lost" for key in WORKERS},
        ["provisioner"],
    ),
    "targeted-apply": (
        dict.fromkeys([f'{CELL}.service["api"]', f'{CELL}.service["web"]', f"{CELL}.smoke_test"], "lost"),
        [],
    ),
    "heals-itself": ({"terraform_data.proxy": "pending"}, ["provisioner"]),
    "lost-actions": ({}, ["provisioner"]),
    "state-not-saved": ({"terraform_data.indexer": "done"}, ["state_write"]),
    "state-locked": ({"terraform_data.indexer": "pending"}, ["locked"]),
    "plugin-start": ({"terraform_data.restart": "pending"}, ["provider_start"]),
}
EXACT = {
    "found by content": {},
    "show -json": {"plan": "more/plan.json", "state": "more/state.json", "logs": ["apply.log"]},
    "next plan": {"plan": "tfplan", "logs": ["apply.log"], "next_plan": "more/next-plan.json"},
}
PARTIAL = {
    "no log": {"plan": "tfplan"},
    "printed plan": {"logs": ["more/plan.log", "apply.log"]},
    "no plan at all": {"logs": ["apply.log"]},
}


@pytest.mark.parametrize("mix", EXACT)
@pytest.mark.parametrize("name", INCIDENTS)
def test_whole_evidence_gives_the_truth(name, mix):
    if (name, mix) == ("state-not-saved", "next plan"):
        mix = "found by content"  # no plan made before the push can settle anything
    found = report(FIXTURES / name, **EXACT[mix])

    assert (verdicts(found), [each["cause"] for each in found["failures"]]) == TRUTH[name]
    assert found["unchecked"] == []
    assert "fixture-secret" not in json.dumps(found)


@pytest.mark.parametrize("mix", PARTIAL)
@pytest.mark.parametrize("name", INCIDENTS)
def test_less_evidence_costs_certainty_but_not_safety(name, mix):
    found = report(FIXTURES / name, **PARTIAL[mix])

    said = verdicts(found)
    pulled_in = {address for each in found["replacements"] for address in each["pulls_in"]}
    for address, truth in TRUTH[name][0].items():
        allowed = {"lost": {"at_risk"}, "pending": {"at_risk"}, "done": set()}[truth] | {truth, "unknown"}
        assert said.get(address) in allowed or (address not in said and (found["unchecked"] or address in pulled_in))
    assert set(found["replace"]) <= TRUTH[name][0].keys()
    assert bool(found["unchecked"]) == (mix == "no plan at all" and name != "targeted-apply")  # -json replays the plan


@pytest.mark.parametrize("state", [None, "more/state.json"])
@pytest.mark.parametrize("plan", [None, "more/plan.json", "more/plan.log"])
@pytest.mark.parametrize("name", INCIDENTS)
def test_files_far_from_their_configuration_give_no_all_clear_over_a_loss(name, plan, state, tmp_path):
    plan, state, log = (each and FIXTURES / name / each for each in (plan, state, "apply.log"))
    is_printed = plan and plan.suffix == ".log"
    found = report(tmp_path, state=state, **({"logs": [plan, log]} if is_printed else {"plan": plan, "logs": [log]}))

    assert set(found["replace"]) <= TRUTH[name][0].keys()
    assert not (found["retry_is_safe"] and "lost" in TRUTH[name][0].values())


def test_the_headline_names_its_trigger_and_its_line():
    (lost,) = report(FIXTURES / "aws-throttled-deployment")["replacements"]

    source = (FIXTURES / "aws-throttled-deployment" / lost["file"]).read_text().splitlines()
    assert lost["triggers"] == ["aws_api_gateway_rest_api.orders"]
    assert "replace_triggered_by" in source[lost["line"] - 1]


def test_a_replacement_says_what_it_pulls_in():
    found = {each["address"]: each["pulls_in"] for each in report(FIXTURES / "targeted-apply")["replacements"]}

    assert found[f'{CELL}.service["api"]'] == [f"{CELL}.smoke_test"]
    assert found[f"{CELL}.smoke_test"] == []


def test_a_targeted_plan_without_configuration_is_not_an_all_clear():
    found = report(FIXTURES / "targeted-apply" / "more", plan="plan.json", state="state.json")

    assert found["conclusion"].startswith("Could not check")
    assert not found["retry_is_safe"]


@pytest.mark.parametrize("name", ["aws-same-id", "aws-throttled-deployment", "heals-itself", "targeted-apply"])
def test_a_log_cut_anywhere_never_flips_a_verdict(name, tmp_path):
    whole, truth = (FIXTURES / name / "apply.log").read_bytes(), TRUTH[name][0]
    ends = {index for index, byte in enumerate(whole) if byte in b"\n["} | set(range(1, len(whole), len(whole) // 60))
    reports = 0
    for end in sorted(ends):
        (tmp_path / "cut.log").write_bytes(whole[:end])
        try:
            found = report(FIXTURES / name, plan="tfplan", logs=[tmp_path / "cut.log"])
        except TfmendError as error:
            assert "holds no plan" in error.problem or "empty" in error.problem
            continue
        reports += 1
        for address, verdict in truth.items():
            said = verdicts(found)[address]
            assert address not in found["replace"] if verdict == "done" else said != "done", end
            assert verdict != "lost" or said != "pending", end
    assert reports > 30
