import json
import socket

import pytest

from tests.github_mock import TOKEN, GitHubMock
from tests.support import copy_of, environment, tfmend
from tfmend.ci import github_api
from tfmend.errors import TfmendError

PERSON = {"login": "pat", "type": "User"}


@pytest.fixture
def github():
    with GitHubMock() as mock:
        yield mock


@pytest.fixture
def ci(github, tmp_path):
    folder = copy_of("targeted-apply", tmp_path)

    def run(*flags, event=None, **env):
        (tmp_path / "event").write_text(json.dumps({"pull_request": {"number": 7}} if event is None else event))
        job = {"GITHUB_EVENT_PATH": str(tmp_path / "event"), "GITHUB_SHA": "abc", "TFMEND_GITHUB_TOKEN": TOKEN}
        result = tfmend("ci", "--comment", *flags, cwd=folder, env=environment(**github.env | job | env))
        assert TOKEN not in result.stdout + result.stderr
        return result

    run.folder = folder
    return run


def test_one_comment_follows_the_runs_even_from_a_later_page(github, ci):
    for _ in range(130):
        github.add("Looks good.", PERSON)

    assert ci().returncode == 3
    assert "A plain plan will not bring" in github.comments[130]["body"]
    assert ci("--plan", "gone").returncode == 1
    assert "Could not check" in github.comments[130]["body"]
    assert len(github.comments) == 131

    ci("--comment-key", "--> staging", "--recursive")
    assert len(github.comments) == 132
    assert "must act in 1 of 1 root" in github.comments[131]["body"]


@pytest.mark.parametrize("is_a_persons_token", [False, True])
def test_a_copy_of_the_marker_is_left_alone(github, ci, is_a_persons_token):
    if is_a_persons_token:
        github.user = {"login": "deployer", "type": "User"}
    ci()
    copy = github.comments.pop()["body"] + "Why?"
    github.add(copy, PERSON)

    ci()
    ci()

    assert [(each["user"], each["body"] == copy) for each in github.comments] == [(PERSON, True), (github.user, False)]


@pytest.mark.parametrize(
    ("event", "pulls", "posted"),
    [
        ({"ref": "refs/heads/main"}, [{"number": 7}], 1),
        ({"ref": "refs/heads/main"}, [], 0),
        ({"issue": {"number": 7, "pull_request": {}}}, [], 1),
        ({"issue": {"number": 7}}, [{"number": 7}], 0),
    ],
)
def test_which_pull_request(github, ci, event, pulls, posted):
    github.pulls = pulls

    result = ci(event=event)

    assert (len(github.comments), "no pull request" in result.stderr) == (posted, not posted)


def test_a_redirect_is_followed_only_on_the_same_host(github, ci):
    with GitHubMock() as other:
        github.moved_to = f"{other.url}/repos/acme/infra"
        result = ci(GITHUB_REPOSITORY="acme/old")
    assert (other.requests, "redirects to another host" in result.stderr) == ([], True)

    github.moved_to = "/repos/acme/infra"
    ci(GITHUB_REPOSITORY="acme/old")
    assert len(github.comments) == 1


@pytest.mark.parametrize(
    ("answer", "env", "said"),
    [
        ((403, {"message": TOKEN}), {}, "403"),
        ((200, {"message": TOKEN}), {}, "not what was asked for"),
        (None, {"TFMEND_GITHUB_TOKEN": f"{TOKEN}\nmore"}, "does not hold a token"),
        (None, {"TFMEND_GITHUB_TOKEN": ""}, "does not hold a token"),
        (None, {"GITHUB_API_URL": ""}, "GITHUB_API_URL is not set"),
    ],
)
def test_a_comment_that_fails_is_said_and_changes_no_verdict(github, ci, answer, env, said):
    github.answer_to_all = answer

    result = ci(**env)

    assert (result.returncode, github.comments) == (3, [])
    assert said in " ".join(result.stderr.split())


def test_a_permanent_redirect_keeps_the_method_and_the_body(github, ci):
    github.moved_to, github.moved_status = "/repos/acme/infra", 301

    ci(GITHUB_REPOSITORY="acme/old")

    assert "A plain plan will not bring" in github.comments[0]["body"]


def test_a_request_is_not_sent_again(github, ci):
    github.answer_to_all = (502, {})

    assert "502" in ci().stderr
    assert len(github.requests) == 1


def test_a_server_that_never_answers_is_given_up(monkeypatch):
    monkeypatch.setattr(github_api, "_TIMEOUT_SECONDS", 0.1)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(TfmendError, match="could not be reached"):
        github_api.GitHubApi(f"http://127.0.0.1:{silent.getsockname()[1]}", TOKEN).call("GET", "/user", dict)


def test_only_a_comment_loads_the_http_library(ci):
    env = {"PYTHONPROFILEIMPORTTIME": "1"}
    without = tfmend("ci", cwd=ci.folder, env=environment(**env))

    assert (without.returncode, "urllib3" in without.stderr, "urllib3" in ci(**env).stderr) == (3, False, True)


def test_the_token_goes_over_https_or_loopback_only(github, ci):
    result = ci(GITHUB_API_URL=github.url.replace("http:", "ftp:"))

    assert (github.requests, "not https" in result.stderr) == ([], True)


def test_the_engine_does_not_inherit_the_token(ci, tmp_path):
    (ci.folder / "terraform.tfstate").unlink()
    (ci.folder / ".terraform").mkdir()
    engine = tmp_path / "terraform"
    engine.write_text('#!/bin/sh\necho "[$TFMEND_GITHUB_TOKEN]" > ../seen\n')
    engine.chmod(0o755)

    ci("--engine", engine)

    assert (tmp_path / "seen").read_text() == "[]\n"
