import json
from base64 import b64encode
from hashlib import md5
from typing import NamedTuple

import pytest
from azure import identity
from azure.core.credentials import AccessToken

from tests.history.backends.fakes import SECRET, initialised, refusal, serials, state
from tfmend.errors import TfmendError
from tfmend.history.backends import azure
from tfmend.history.backends.source import UnreadableVersionError, Version

KEY = "app.tfstate"
ACCOUNT = "/subscriptions/sub/resourceGroups/group/providers/Microsoft.Storage/storageAccounts/acct"
IDENTITIES = "Certificate ClientSecret ClientAssertion WorkloadIdentity ManagedIdentity AzurePipelines AzureCli"


def stamp(day):
    return f"2024-01-0{day}T00:00:00.0000000Z"


VERSION = Version(stamp(2), None)


class Blob(NamedTuple):
    day: int
    data: bytes
    kind: str = "VersionId"
    name: str = KEY

    def xml(self):
        own = f"<{self.kind}>{stamp(self.day)}</{self.kind}>" if self.kind else ""
        return f"""<Blob><Name>{self.name}</Name>{own}<Properties>
            <Last-Modified>Mon, 0{self.day} Jan 2024 00:00:00 GMT</Last-Modified><Etag>e</Etag>
            <Content-Length>{len(self.data)}</Content-Length><BlobType>BlockBlob</BlobType>
            <Content-MD5>{b64encode(md5(self.data).digest()).decode()}</Content-MD5></Properties></Blob>"""


def error(status, code):
    body = f"<Error><Code>{code}</Code><Message>{SECRET}</Message></Error>".encode()
    return status, body, {"x-ms-error-code": code, "Content-Type": "application/xml"}


def content(request, data):
    if not data:
        return error(416, "InvalidRange") if request.headers["x-ms-range"] else (200, b"")
    return 206, data, {"Content-Range": f"bytes 0-{len(data) - 1}/{len(data)}", "x-ms-blob-type": "BlockBlob"}


@pytest.fixture
def blobs():
    own = [Blob(1, b""), Blob(2, state(1)), Blob(3, state(1)), Blob(4, state(2)), Blob(5, state(2))]
    return [*own, Blob(6, state(9), name=f"{KEY}env:staging")]


@pytest.fixture
def storage(serve, blobs, monkeypatch):
    def answer(request):
        query = request.query
        if request.path == f"{ACCOUNT}/listKeys":
            return 200, {"keys": [{"value": SECRET}]}
        if request.path == ACCOUNT:
            return 200, {"properties": {"primaryEndpoints": {"blob": f"{server.url}/zone/"}}}
        if query.get("comp") == "list" and set(query["include"].split(",")) == {"versions", "snapshots"}:
            start, found = (
                int(query.get("marker", 0)),
                [each for each in blobs if each.name.startswith(query["prefix"])],
            )
            page, marker = "".join(map(Blob.xml, found[start : start + 2])), start + 2 if found[start + 2 :] else ""
            listing = f"<Prefix>{query['prefix']}</Prefix><Blobs>{page}</Blobs><NextMarker>{marker}</NextMarker>"
            body = f'<EnumerationResults ContainerName="states">{listing}</EnumerationResults>'
            return 200, body.encode(), {"Content-Type": "application/xml"}
        asked = {(kind, query[kind.lower()]) for kind in ("VersionId", "Snapshot") if kind.lower() in query}
        for each in blobs:
            if request.path.endswith(f"/{each.name}") and asked == (
                {(each.kind, stamp(each.day))} if each.kind else set()
            ):
                return content(request, each.data)
        return error(404, "BlobNotFound")

    server = serve(answer, tls=True)
    monkeypatch.setitem(azure.CLOUDS, "public", azure.Cloud(server.url + "/{}", server.url, server.host))
    return server


@pytest.fixture(autouse=True)
def _identities(monkeypatch):
    """Each of the SDK's ways to sign in gives its own name as the token."""

    class Named:
        def __init__(self, *args, **options):
            self.assertion = next(filter(callable, args), str)

        def get_token(self, *scopes, **options):
            return AccessToken(type(self).__name__ + self.assertion(), 2**40)

    for name in IDENTITIES.split():
        monkeypatch.setattr(identity, f"{name}Credential", type(name, (Named,), {}))


@pytest.fixture
def source(storage, tmp_path):
    def make(workspace="default", **config):
        defaults = {"storage_account_name": "acct", "container_name": "states", "key": KEY, "access_key": SECRET}
        return initialised(tmp_path, "azurerm", defaults | config, workspace)

    return make


def test_it_pages_through_one_name_without_the_copies_that_locks_make(storage, source):
    assert (serials(source()), serials(source("staging")), storage.methods) == ([2, 1], [9], {"GET"})
    assert next(source().versions())[:2] == (stamp(5), 1704326400)


def test_snapshots_are_a_history_only_if_the_backend_takes_them(source, blobs):
    blobs[:] = [Blob(1, state(1), "Snapshot"), Blob(2, state(2), "Snapshot"), Blob(3, state(3), "")]
    assert serials(source(snapshot=True)) == [3, 2, 1]
    assert "versioning is off" in refusal(serials, source())


def test_a_snapshot_dates_the_write_that_followed_it(source, blobs):
    blobs[:] = [Blob(1, state(1), "Snapshot"), Blob(5, state(2), "Snapshot"), Blob(9, state(3), "")]
    assert [each.written for each in source(snapshot=True).versions()] == [1704412800, 1704067200, None]


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (error(403, "AuthorizationPermissionMismatch"), "Storage Blob Data Reader"),
        (error(403, "AuthenticationFailed"), "refused"),
        (error(404, "ContainerNotFound"), "the container does not exist"),
        (error(503, "ServerBusy"), "still busy"),
    ],
)
def test_a_refused_listing_says_why(storage, source, answer, said):
    storage.always(*answer)
    assert said in refusal(serials, source())


@pytest.mark.parametrize(
    ("answer", "said", "kind"),
    [
        (error(409, "BlobArchived"), "Rehydrate", UnreadableVersionError),
        (error(409, "BlobUsesCustomerSpecifiedEncryption"), "customer_provided_key", UnreadableVersionError),
        ((206, b"{", {"Content-Range": f"bytes 0-0/{2**31}"}), "1 GiB", UnreadableVersionError),
        (error(403, "AuthorizationPermissionMismatch"), "Storage Blob Data Reader", TfmendError),
    ],
)
def test_a_refused_read_says_why(storage, source, answer, said, kind):
    storage.always(*answer)
    assert said in refusal(source().read, VERSION, kind=kind)


def test_a_missing_state_version_or_endpoint(storage, source):
    assert "the state does not exist" in refusal(serials, source("absent"))
    assert source().read(Version(stamp(9), None)) == b""
    storage.close()
    assert "cannot reach" in refusal(serials, source(access_key=None, sas_token=f"sig={SECRET}"))


def test_it_waits_on_a_429(storage, source, waits):
    storage.once(429, b"", {"Retry-After": 2})
    assert (serials(source()), waits) == ([2, 1], [2])


def test_a_sas_and_a_customer_key_are_sent_but_not_along_a_redirect(storage, source, serve, monkeypatch):
    other = serve(lambda request: (200, state(1)), tls=True)
    monkeypatch.setenv("ARM_SAS_TOKEN", f"?sv=1&sig={SECRET}")
    storage.always(307, b"", {"Location": other.url})
    assert "redirects" in refusal(source(access_key=None, customer_provided_key=SECRET).read, VERSION)
    sent = storage.requests[0]
    assert (sent.query["sig"], sent.headers["x-ms-encryption-key"], other.requests) == (SECRET, SECRET, [])


@pytest.mark.parametrize(
    ("config", "token"),
    [
        ({"client_certificate": SECRET, "client_secret": SECRET}, "Certificate"),
        ({"client_secret": SECRET, "use_oidc": True, "oidc_token": "jwt"}, "ClientSecret"),
        ({"use_oidc": True, "oidc_token": "jwt", "use_msi": True}, "ClientAssertionjwt"),
        ({"use_oidc": True, "ado_pipeline_service_connection_id": "id"}, "AzurePipelines"),
        ({"use_oidc": True, "ado_service_connection_id": "id"}, "AzurePipelines"),
        ({"use_aks_workload_identity": True}, "WorkloadIdentity"),
        ({"use_msi": True}, "ManagedIdentity"),
        ({}, "AzureCli"),
    ],
)
def test_the_first_identity_in_the_engines_order_is_used(storage, source, config, token):
    source(access_key=None, use_azuread_auth=True, **config).read(VERSION)
    assert storage.requests[0].headers["Authorization"] == f"Bearer {token}"


def test_a_github_job_gives_its_own_identity(storage, source, serve, monkeypatch):
    github = serve(lambda request: (200, {"value": f"-{request.query['audience']}"}))
    monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_URL", f"{github.url}/?api-version=2")
    source(access_key=None, use_azuread_auth=True, use_oidc=True).read(VERSION)
    assert storage.requests[0].headers["Authorization"] == "Bearer ClientAssertion-api://AzureADTokenExchange"


def test_the_key_and_the_endpoint_can_come_from_the_management_api(storage, source, tmp_path):
    (tmp_path / ".azure").mkdir()
    profile = {"subscriptions": [{"id": "other", "isDefault": False}, {"id": "sub", "isDefault": True}]}
    (tmp_path / ".azure" / "azureProfile.json").write_text(json.dumps(profile), encoding="utf-8-sig")
    config = {"access_key": None, "resource_group_name": "group"}
    assert serials(source(**config)) == [2, 1]
    last = storage.requests[-1]
    assert last.path.startswith("/zone/states/") and last.headers["Authorization"].startswith("SharedKey acct:")
    storage.always(403, {})
    assert "storageAccounts/listKeys/action" in refusal(serials, source(**config))


def test_no_credentials(source):
    assert "no credentials" in refusal(serials, source(access_key=None, use_azuread_auth=True, use_cli=False))


def test_an_unknown_cloud_is_not_taken_for_the_public_one(source):
    assert "--history PATH" in refusal(lambda: source(metadata_host="stack.example"))


def test_a_listing_that_goes_round_is_refused(storage, source):
    page = b"<EnumerationResults><Blobs/><NextMarker>again</NextMarker></EnumerationResults>"
    storage.always(200, page, {"Content-Type": "application/xml"})
    assert "repeats a page" in refusal(serials, source())


@pytest.mark.parametrize(("name", "cloud"), [("Global", "public"), ("usgovernmentl4", "usgovernment")])
def test_a_cloud_by_another_name_with_its_own_audience(storage, source, serve, monkeypatch, name, cloud):
    audience = azure.CLOUDS[cloud].audience
    monkeypatch.setitem(azure.CLOUDS, cloud, azure.CLOUDS["public"]._replace(audience=audience))
    github = serve(lambda request: (200, {"value": request.query["audience"]}))
    identity = {"access_key": None, "use_azuread_auth": True, "use_oidc": True, "oidc_request_url": github.url}
    source(environment=name, **identity).read(VERSION)
    assert storage.requests[0].headers["Authorization"].endswith("USGov") is (cloud == "usgovernment")


def test_a_federated_token_file_is_read(storage, source, tmp_path, monkeypatch):
    (tmp_path / "token").write_text("jwt\n")
    monkeypatch.setenv("AZURE_FEDERATED_TOKEN_FILE", str(tmp_path / "token"))
    source(access_key=None, use_azuread_auth=True, use_oidc=True).read(VERSION)
    assert storage.requests[0].headers["Authorization"] == "Bearer ClientAssertionjwt"


def test_another_endpoint_for_a_managed_identity_is_refused(source):
    found = source(access_key=None, use_azuread_auth=True, use_msi=True, msi_endpoint="http://127.0.0.1:9")
    assert "does not support `msi_endpoint`" in refusal(serials, found)
