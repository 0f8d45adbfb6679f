import json
from base64 import b64encode

import google.auth
import pytest
from google.auth import impersonated_credentials
from google.auth.exceptions import DefaultCredentialsError
from google.oauth2.credentials import Credentials

from tests.history.backends.fakes import SECRET, initialised, refusal, serials, state
from tfmend.errors import TfmendError
from tfmend.history.backends.source import UnreadableVersionError, Version

NAME = "app/default.tfstate"
VERSION = Version("9", None)


def error(status, message=SECRET):
    return status, {"error": {"code": status, "message": message}}


@pytest.fixture
def objects():
    """In the listing's order: by name, then oldest first."""
    return [
        (NAME, 8),
        (NAME, 9),
        (NAME, 10),
        (f"{NAME}.old", 11),
        ("app/staging.tfstate", 1),
        ("app/staging.tfstate", 2),
    ]


@pytest.fixture
def gcs(serve, objects):
    def answer(request):
        query = request.query
        if request.headers["Authorization"] != f"Bearer {SECRET}":
            return error(401)
        if request.path == "/storage/v1/b/states":
            return 200, {"name": "states", "versioning": {"enabled": True}}
        if request.path == "/storage/v1/b/states/o" and query["versions"].lower() == "true":
            start, found = (
                int(query.get("pageToken", 0)),
                [each for each in objects if each[0].startswith(query["prefix"])],
            )
            items = [{"name": n, "generation": str(g), "timeCreated": "2024-01-05T00:00:00.000Z"} for n, g in found]
            return 200, {"items": items[start : start + 2]} | (
                {"nextPageToken": str(start + 2)} if items[start + 2 :] else {}
            )
        asked = request.path.removeprefix("/download/storage/v1/b/states/o/"), int(query.get("generation", 0))
        return (200, state(asked[1])) if asked in objects else error(404)

    return serve(answer)


@pytest.fixture
def source(gcs, tmp_path):
    def make(workspace="default", **config):
        endpoint = f"{gcs.url}/storage/v1/"
        defaults = {"bucket": "states", "prefix": "/app/", "access_token": SECRET, "storage_custom_endpoint": endpoint}
        return initialised(tmp_path, "gcs", defaults | config, workspace)

    return make


def test_it_pages_through_one_name_and_gives_the_newest_first(gcs, source):
    assert (serials(source()), serials(source("staging")), gcs.methods) == ([10, 9, 8], [2, 1], {"GET"})
    assert next(source().versions())[:2] == ("10", 1704412800)


def test_the_time_orders_generations_that_do_not_rise(gcs, source):
    days = {8: 3, 9: 1, 10: 2}
    items = [{"name": NAME, "generation": str(g), "timeCreated": f"2024-01-0{days[g]}T00:00:00.000Z"} for g in days]
    gcs.once(200, {"items": items})
    assert serials(source()) == [8, 10, 9]


def test_versioning_off_is_no_all_clear(gcs, source):
    gcs.interrupt = lambda request: (200, {"name": "states"}) if request.path.endswith("/states") else None
    assert "versioning is off" in refusal(serials, source())


def test_without_leave_to_see_the_bucket_the_generations_tell(gcs, source, objects):
    gcs.interrupt = lambda request: error(403) if request.path.endswith("/states") else None
    assert serials(source()) == [10, 9, 8]
    del objects[:2]
    assert "versioning is off" in refusal(serials, source())


@pytest.mark.parametrize(
    ("status", "said"),
    [(401, "refused"), (403, "storage.objects.list"), (404, "the bucket does not exist"), (429, "still busy")],
)
def test_a_refused_listing_says_why(gcs, source, status, said):
    gcs.always(*error(status))
    assert said in refusal(serials, source())


@pytest.mark.parametrize(
    ("answer", "said", "kind"),
    [
        (error(403), "storage.objects.get", TfmendError),
        (error(400, "The object is encrypted by a customer-supplied key."), "encryption_key", UnreadableVersionError),
        ((200, b" " * 2001), "1 GiB", UnreadableVersionError),
        ((200, b"{}", {"x-goog-hash": "crc32c=AAAAAA=="}), "checksum", UnreadableVersionError),
    ],
)
def test_a_refused_read_says_why(gcs, source, small_limit, answer, said, kind):
    gcs.always(*answer)
    assert said in refusal(source().read, VERSION, kind=kind)


def test_a_missing_state_version_or_endpoint(gcs, source):
    assert "the state does not exist" in refusal(serials, source("absent"))
    assert source().read(Version("7", None)) == b""
    gcs.close()
    assert "cannot reach" in refusal(serials, source())


def test_it_waits_on_a_429(gcs, source, waits):
    gcs.once(*error(429), {"Retry-After": 2})
    assert (serials(source()), waits) == ([10, 9, 8], [2])


def test_the_encryption_key_is_sent_but_not_along_a_redirect(gcs, source, serve, monkeypatch):
    key, other = b64encode(b"k" * 32).decode(), serve(lambda request: (200, state(1)))
    monkeypatch.setenv("GOOGLE_ENCRYPTION_KEY", key)
    gcs.always(307, b"", {"Location": other.url})
    assert "redirects" in refusal(source().read, VERSION)
    assert (gcs.requests[0].headers["X-Goog-Encryption-Key"], other.requests) == (key, [])


@pytest.mark.parametrize("is_a_path", [False, True])
def test_credentials_are_a_key_or_its_path(source, tmp_path, monkeypatch, is_a_path):
    key = json.dumps({"token": SECRET, "padding": "x" * 5000})
    (tmp_path / "key.json").write_text(key)
    monkeypatch.setenv("GOOGLE_CREDENTIALS", "wrong")
    monkeypatch.setenv("GOOGLE_BACKEND_CREDENTIALS", "key.json" if is_a_path else key)
    monkeypatch.setattr(google.auth, "load_credentials_from_dict", lambda info, _: (Credentials(info["token"]), None))
    assert serials(source(access_token=None)) == [10, 9, 8]


@pytest.mark.filterwarnings("ignore:The load_credentials_from_dict")
@pytest.mark.parametrize("key", [SECRET, json.dumps({"type": SECRET})])
def test_a_damaged_key_is_not_quoted(source, key):
    assert "neither a key" in refusal(serials, source(access_token=None, credentials=key))


def test_no_credentials(source, monkeypatch):
    def none(scopes):
        raise DefaultCredentialsError

    monkeypatch.setattr(google.auth, "default", none)
    assert "gcloud auth" in refusal(serials, source(access_token=None))


def test_it_reads_as_the_impersonated_account(source, monkeypatch):
    tokens = {("mine", "reader@example.test"): SECRET}
    monkeypatch.setattr(
        impersonated_credentials, "Credentials", lambda own, account, *_: Credentials(tokens[own.token, account])
    )
    assert serials(source(access_token="mine", impersonate_service_account="reader@example.test")) == [10, 9, 8]


def test_a_listing_that_goes_round_is_refused(gcs, source):
    gcs.always(200, {"nextPageToken": "again"})
    assert "repeats a page" in refusal(serials, source())


def test_another_universe_is_not_taken_for_the_public_one(source):
    assert "does not support `universe_domain`" in refusal(lambda: source(universe_domain="cloud.example"))
