import json

import pytest

from tests.history.backends.fakes import SECRET, initialised, refusal, serials, state
from tfmend.history.backends.source import UnreadableVersionError

STATUSES = {6: "pending", 5: "finalized", 4: "discarded", 3: "finalized", 2: "finalized", 1: None}
FINALIZED = [5, 3, 2, 1]


@pytest.fixture
def archive(serve):
    return serve(lambda request: (200, state(int(request.path.rpartition("/")[2]))), tls=True)


@pytest.fixture
def hcp(serve, archive):
    def entry(serial):
        url = f"{archive.url}/{SECRET}/{serial}" if serial == 2 else f"{server.url}/hosted_state/{serial}"
        attributes = {"created-at": f"2024-01-0{serial}T00:00:00.000Z", "hosted-state-download-url": url}
        return {"id": f"sv-{serial}", "attributes": attributes | {"status": STATUSES[serial]}}

    def answer(request):
        if request.path == "/.well-known/terraform.json":
            return 200, {"tfe.v2": "/api/v2/"}
        if request.headers["Authorization"] != f"Bearer {SECRET}":
            return 401, {"errors": [{"status": "401"}]}
        if request.path.startswith("/hosted_state/"):
            return 302, b"", {"Location": f"{archive.url}/{SECRET}/{request.path.rpartition('/')[2]}"}
        asked = request.path, *(request.query.get(f"filter[{each}][name]") for each in ("organization", "workspace"))
        if asked != ("/api/v2/state-versions", "acme", "app-prod"):
            return 404, {"errors": [{"status": "404"}]}
        number = int(request.query["page[number]"])
        data = list(map(entry, list(STATUSES)[2 * number - 2 : 2 * number]))
        return 200, {"data": data, "meta": {"pagination": {"next-page": number + 1 if number < 3 else None}}}

    server = serve(answer, tls=True)
    return server


@pytest.fixture
def source(hcp, tmp_path):
    def make(backend="cloud", workspace="default", **config):
        defaults = {"hostname": hcp.host, "organization": "acme", "token": SECRET, "workspaces": {"name": "app-prod"}}
        return initialised(tmp_path, backend, defaults | config, workspace)

    return make


def test_it_pages_through_finalized_versions_and_keeps_the_token_at_home(hcp, archive, source):
    assert (serials(source()), hcp.methods) == (FINALIZED, {"GET"})
    assert [each.headers["Authorization"] for each in archive.requests] == [None] * 4


def test_a_later_page_is_fetched_only_when_needed(hcp, source):
    assert next(source().versions())[:2] == ("sv-5", 1704412800)
    assert [each.query.get("page[number]") for each in hcp.requests] == [None, "1"]


@pytest.mark.parametrize(
    ("backend", "workspace", "workspaces"),
    [
        ("cloud", "app-prod", {"name": None, "tags": ["app"]}),
        ("remote", "prod", {"name": None, "prefix": "app-"}),
        ("remote", "default", [{"name": "app-prod", "prefix": None}]),
    ],
)
def test_each_way_to_name_a_workspace(source, backend, workspace, workspaces):
    assert serials(source(backend, workspace, workspaces=workspaces)) == FINALIZED


def test_a_cloud_block_may_be_empty(hcp, source, monkeypatch):
    monkeypatch.setenv("TF_CLOUD_HOSTNAME", hcp.host)
    monkeypatch.setenv("TF_CLOUD_ORGANIZATION", "acme")
    assert serials(source(workspace="app-prod", hostname=None, organization=None, workspaces=None)) == FINALIZED


@pytest.mark.parametrize("first", range(5))
def test_the_first_token_in_the_engines_order_is_used(hcp, source, tmp_path, monkeypatch, first):
    block, variable, login, rc, helper = [None] * first + [SECRET] + ["wrong"] * (4 - first)
    plugins = tmp_path / ".terraform.d" / "plugins"
    plugins.mkdir(parents=True)
    if variable:
        monkeypatch.setenv("TF_TOKEN_" + hcp.host.replace(".", "_"), variable)
    if login:
        (plugins.parent / "credentials.tfrc.json").write_text(json.dumps({"credentials": {hcp.host: {"token": login}}}))
    host = hcp.host if rc else "other.example"
    (tmp_path / ".terraformrc").write_text(
        f'credentials "{host}" {{\n  token = "{rc}"\n}}\ncredentials_helper "vault" {{\n  args = ["-q"]\n}}\n'
    )
    program = plugins / "terraform-credentials-vault"
    program.write_text(f"""#!/bin/sh\ntest "$*" = "-q get {hcp.host}" && echo '{{"token": "{helper}"}}'\n""")
    program.chmod(0o700)
    assert serials(source(token=block)) == FINALIZED


def test_another_hosts_token_is_not_used(hcp, source, monkeypatch):
    monkeypatch.setenv("TF_TOKEN_app_terraform_io", SECRET)
    assert "terraform login" in refusal(serials, source(token=None))
    assert not hcp.requests


def test_an_api_on_another_origin_gets_no_token(hcp, archive, source):
    hcp.once(200, {"tfe.v2": f"{archive.url}/api/v2/"})
    assert "not sent on" in refusal(serials, source())
    assert not archive.requests


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({"token": "wrong"}, "refused"),
        ({"token": f"{SECRET}\n{SECRET}"}, "InvalidHeader"),
        ({"organization": "other"}, "Read state versions"),
    ],
)
def test_a_refusal_says_why(source, config, said):
    assert said in refusal(serials, source(**config))


def test_a_workspace_with_no_state_is_no_all_clear(hcp, source):
    empty = 200, {"data": [], "meta": {"pagination": {"next-page": None}}}
    hcp.interrupt = lambda request: empty if request.query else None
    assert "the state does not exist" in refusal(serials, source())


def test_it_waits_on_a_429(hcp, source, waits):
    hcp.interrupt = lambda request: (429, b"") if len(hcp.requests) in (2, 3, 4) else None
    assert (serials(source()), waits) == (FINALIZED, [0.5, 1])


def test_a_failed_download_does_not_show_its_url(archive, source):
    archive.always(404, b"")
    assert "sv-5" in refusal(serials, source(), kind=UnreadableVersionError)
    archive.close()
    assert "cannot reach" in refusal(serials, source())


def test_a_listing_that_goes_round_is_refused(hcp, source):
    page = {"data": [], "meta": {"pagination": {"next-page": 1}}}
    hcp.interrupt = lambda request: (200, page) if request.query else None
    assert "repeats a page" in refusal(serials, source())


def test_a_server_with_no_list_of_versions_is_not_a_wrong_name(hcp, source):
    answers = {"/api/v2/state-versions": (404, b""), "/api/v2/organizations/acme/workspaces/app-prod": (200, {})}
    hcp.interrupt = lambda request: answers.get(request.path)
    assert "the workspace is there, but this server gives no list" in refusal(serials, source())
