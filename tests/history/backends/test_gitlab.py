import gzip
import json
from base64 import b64encode

import pytest

from tests.e2e.project import Project
from tests.history.backends.fakes import SECRET, initialised, refusal, serials, state
from tests.support import require
from tfmend.history.backends.choose import backend_source
from tfmend.history.backends.source import UnreadableVersionError, Version

PATH = "/api/v4/projects/7/terraform/state/prod"
LOGIN = "Basic " + b64encode(f"me:{SECRET}".encode()).decode()
VERSION = Version("2", None)


@pytest.fixture
def states():
    return {serial: state(serial) for serial in (1, 2, 5)}


@pytest.fixture
def api(states):
    def answer(request):
        if request.headers["Authorization"] != LOGIN:
            return 401, {"message": "401 Unauthorized"}
        if request.method == "POST":
            states[json.loads(request.body)["serial"]] = request.body
            return 200, b""
        serial = max(states, default=0) if request.path == PATH else int(request.path.removeprefix(f"{PATH}/versions/"))
        return (200, states[serial]) if serial in states else (404, {"message": "404 Not Found"})

    return answer


@pytest.fixture
def gitlab(serve, api):
    return serve(api)


@pytest.fixture
def source(gitlab, tmp_path):
    def make(**config):
        return initialised(
            tmp_path, "http", {"address": gitlab.url + PATH, "username": "me", "password": SECRET} | config
        )

    return make


@pytest.mark.parametrize("engine", ["terraform", "tofu"])
def test_it_reads_what_an_engine_wrote_with_settings_from_the_environment(
    gitlab, states, tmp_path, monkeypatch, engine
):
    states.clear()
    project = Project(tmp_path / "root", require(engine))
    for name, value in {"ADDRESS": gitlab.url + PATH, "USERNAME": "me", "PASSWORD": SECRET}.items():
        monkeypatch.setenv(f"TF_HTTP_{name}", value)
        project.env[f"TF_HTTP_{name}"] = value
    configuration = 'terraform {\n  backend "http" {}\n}\nvariable "n" {}\noutput "n" { value = var.n }\n'
    (project.folder / "main.tf").write_text(configuration)
    project.ok("init")
    for number in (1, 2):
        project.ok("apply", "-auto-approve", f"-var=n={number}")
    assert serials(backend_source(project.folder, "default")) == [2, 1]


def test_a_404_is_not_the_end(gitlab, source):
    found = source()
    assert not gitlab.requests
    assert (serials(found), gitlab.methods) == ([5, 2, 1], {"GET"})


def test_a_login_in_the_address_is_used_and_not_shown(gitlab, source):
    found = source(address=f"http://me:{SECRET}@{gitlab.host}{PATH}", username=None, password=None)
    assert serials(found) == [5, 2, 1] and SECRET not in found.name


@pytest.mark.parametrize(("header", "wait"), [("3", 3), ("0.5", 0.5), ("86400", 120)])
def test_it_waits_as_long_as_a_429_asks_within_reason(gitlab, source, waits, header, wait):
    gitlab.once(429, b"", {"Retry-After": header})
    assert (serials(source()), waits) == ([5, 2, 1], [wait])


@pytest.mark.parametrize(
    ("status", "said"),
    [(401, "refused"), (403, "Developer"), (404, "does not exist"), (429, "still busy"), (200, "not a state")],
)
def test_a_refusal_says_why(gitlab, source, status, said):
    gitlab.always(status, SECRET.encode())
    assert said in refusal(serials, source())


def test_no_credentials_and_no_endpoint(gitlab, source):
    assert "no credentials" in refusal(serials, source(password=None))
    gitlab.close()
    assert "cannot reach" in refusal(serials, source(address=f"{gitlab.url}{PATH}?private_token={SECRET}"))


def test_a_redirect_keeps_the_login_to_its_own_origin(gitlab, source, serve, tmp_path):
    (tmp_path / ".netrc").write_text("default login someone password else\n")
    storage = serve(lambda request: (200, state(2)))
    gitlab.once(302, b"", {"Location": f"{PATH}/versions/1"})
    assert source().read(VERSION) == state(1)
    gitlab.once(302, b"", {"Location": storage.url})
    assert source().read(VERSION) == state(2)
    assert storage.requests[0].headers["Authorization"] is None


@pytest.mark.parametrize("answer", [(b" " * 2001,), (gzip.compress(b" " * 2001), {"Content-Encoding": "gzip"})])
def test_a_version_over_the_limit_is_refused(gitlab, source, small_limit, answer):
    gitlab.always(200, *answer)
    assert "1 GiB" in refusal(source().read, VERSION, kind=UnreadableVersionError)


def test_a_cut_answer_is_not_taken_for_a_version(gitlab, source):
    gitlab.always(200, b"{", {"Content-Length": 50})
    assert "cannot reach" in refusal(source().read, VERSION)


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_a_private_authority_must_be_named(serve, api, source, authority, monkeypatch):
    address = serve(api, tls=True).url + PATH
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "SSL_CERT_FILE" in refusal(serials, source(address=address))
    assert serials(source(address=address, client_ca_certificate_pem=authority.cert_pem.bytes().decode())) == [5, 2, 1]
    assert serials(source(address=address, skip_cert_verification=True)) == [5, 2, 1]


def test_a_name_with_a_dot_is_named_as_the_cause(gitlab, source):
    gitlab.interrupt = lambda request: (404, b"") if "/versions/" in request.path else (200, state(5))
    assert "whose name has a dot" in refusal(serials, source(address=f"{gitlab.url}{PATH}.eu"))
