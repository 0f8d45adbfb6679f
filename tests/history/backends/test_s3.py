import json
from base64 import b64encode
from urllib.parse import parse_qsl

import pytest

from tests.e2e.project import Project
from tests.e2e.s3 import KEY, s3_bucket
from tests.history.backends.fakes import SECRET, initialised, refusal, serials, state
from tests.support import require
from tfmend.errors import TfmendError
from tfmend.history.backends import s3
from tfmend.history.backends.choose import backend_source
from tfmend.history.backends.source import UnreadableVersionError, Version

ROLE = "arn:aws:iam::123456789012:role/reader"
VERSION = Version("v1", None)


@pytest.fixture
def bucket(monkeypatch):
    with s3_bucket(versioned=False) as made:
        for name, value in made.env.items():
            monkeypatch.setenv(name, value)
        yield made


@pytest.fixture
def source(tmp_path):
    def make(url, name="states", **config):
        defaults = {"bucket": name, "key": KEY, "region": "us-east-1", "endpoints": {"s3": url}, "use_path_style": True}
        return initialised(tmp_path, "s3", defaults | config)

    return make


@pytest.fixture
def stub(serve, monkeypatch):
    """For what moto does not check or refuse."""
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "from-environment")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)

    def answer(request):
        if request.method == "GET":
            return 200, state(1)
        action = dict(parse_qsl(request.body.decode()))["Action"]
        keys = f"<AccessKeyId>{action}</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>"
        return 200, f"<R><{action}Result><Credentials>{keys}</Credentials></{action}Result></R>".encode()

    return serve(answer)


def put(bucket, *numbers, key=KEY, **more):
    for each in numbers:
        bucket.client.put_object(Bucket=bucket.name, Key=key, Body=state(each), **more)


def error(code):
    return f"<Error><Code>{code}</Code><Message>{SECRET}</Message></Error>".encode()


def signer(request):
    return request.headers["Authorization"].partition("Credential=")[2].split("/")[0]


@pytest.mark.parametrize("engine", ["terraform", "tofu"])
@pytest.mark.parametrize(
    "extra", ["", 'workspace_key_prefix = ""', f'workspace_key_prefix = "a/b"\nassume_role = {{ role_arn = "{ROLE}" }}']
)
def test_it_reads_what_an_engine_wrote_in_each_workspace(bucket, tmp_path, engine, extra):
    bucket.set_versioning("Enabled")
    project = Project(tmp_path / "root", require(engine))
    configuration = 'variable "release" {}\nresource "terraform_data" "it" { input = var.release }\n'
    (project.folder / "main.tf").write_text(bucket.backend(extra) + configuration)
    project.ok("init")
    for release in ("one", "two"):
        project.ok("apply", "-auto-approve", f"-var=release={release}")
    project.ok("workspace", "new", "staging")
    project.ok("apply", "-auto-approve", "-var=release=other")

    def releases(workspace):
        found = backend_source(project.folder, workspace)
        states = [json.loads(found.read(each)) for each in found.versions()]
        inputs = [it["instances"][0]["attributes"]["input"]["value"] for each in states for it in each["resources"]]
        return list(dict.fromkeys(inputs))

    assert (releases("default"), releases("staging")) == (["two", "one"], ["other"])


def test_paging_leaves_out_neighbours_and_delete_markers(bucket, source, monkeypatch):
    monkeypatch.setattr(s3, "_PAGE_SIZE", 2)
    put(bucket, 1)
    bucket.set_versioning("Enabled")
    put(bucket, 2, 3)
    bucket.client.delete_object(Bucket=bucket.name, Key=KEY)
    put(bucket, 4, 5)
    put(bucket, 98, 99, key=f"{KEY}.tflock")
    assert serials(source(bucket.endpoint, bucket.name)) == [5, 4, 3, 2, 1]


@pytest.mark.parametrize("was_on", [False, True])
def test_versioning_off_is_no_all_clear(bucket, source, was_on):
    if was_on:
        bucket.set_versioning("Enabled")
        put(bucket, 1)
        bucket.set_versioning("Suspended")
    put(bucket, 2, 3)
    assert "versioning is off" in refusal(serials, source(bucket.endpoint, bucket.name))


def test_a_missing_bucket_or_state_is_named(bucket, source):
    put(bucket, 1, key=f"{KEY}.old")
    assert "the bucket does not exist" in refusal(serials, source(bucket.endpoint, "absent"))
    assert "the state does not exist" in refusal(serials, source(bucket.endpoint, bucket.name))


def test_an_archived_large_or_expired_version_leaves_the_others_readable(bucket, source, small_limit):
    bucket.set_versioning("Enabled")
    put(bucket, 1, StorageClass="GLACIER")
    bucket.client.put_object(Bucket=bucket.name, Key=KEY, Body=b" " * 2001)
    put(bucket, 3, 4)
    found = source(bucket.endpoint, bucket.name)
    newest, expired, large, archived = found.versions()
    bucket.client.delete_object(Bucket=bucket.name, Key=KEY, VersionId=expired.name)
    assert "restore-object" in refusal(found.read, archived, kind=UnreadableVersionError)
    assert "1 GiB" in refusal(found.read, large, kind=UnreadableVersionError)
    assert (found.read(expired), found.read(newest)) == (b"", state(4))


@pytest.mark.parametrize(
    ("status", "code", "said"),
    [
        (403, "AccessDenied", "s3:ListBucketVersions"),
        (400, "ExpiredToken", "expired"),
        (501, "NotImplemented", "--history PATH"),
        (503, "SlowDown", "still busy"),
        (400, "Strange", "HTTP 400 Strange"),
    ],
)
def test_a_refused_listing_says_why(stub, source, status, code, said):
    stub.always(status, error(code))
    assert said in refusal(serials, source(stub.url))


@pytest.mark.parametrize(
    ("status", "code", "said", "kind"),
    [
        (403, "AccessDenied", "s3:GetObjectVersion", TfmendError),
        (400, "InvalidRequest", "sse_customer_key", UnreadableVersionError),
    ],
)
def test_a_refused_read_says_why(stub, source, status, code, said, kind):
    stub.always(status, error(code))
    assert said in refusal(source(stub.url).read, VERSION, kind=kind)


@pytest.mark.parametrize("code", ["TooManyRequests", "SlowDown"])
def test_it_waits_on_a_429(stub, source, waits, code):
    stub.once(429, error(code))
    assert (source(stub.url).read(VERSION), len(waits)) == (state(1), 1)


def test_a_redirect_is_not_followed(stub, source, serve):
    other = serve(lambda request: (200, state(1)))
    stub.always(307, error("TemporaryRedirect"), {"Location": other.url, "x-amz-bucket-region": "eu-west-1"})
    assert "redirects" in refusal(source(stub.url).read, VERSION)
    assert (len(stub.requests), other.requests) == (1, [])


def test_no_endpoint_no_profile_and_no_credentials(stub, source, monkeypatch):
    stub.close()
    assert "cannot reach" in refusal(serials, source(stub.url))
    assert "profile does not exist" in refusal(serials, source(stub.url, profile="absent"))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    assert "no credentials" in refusal(serials, source(stub.url))


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({}, "from-environment"),
        ({"profile": "audit", "shared_credentials_files": ["keys"]}, "from-profile"),
        ({"access_key": "from-block", "secret_key": SECRET}, "from-block"),
    ],
)
def test_the_block_outranks_the_environment(stub, source, tmp_path, config, expected):
    (tmp_path / "keys").write_text("[audit]\naws_access_key_id = from-profile\naws_secret_access_key = s\n")
    source(stub.url, **config).read(VERSION)
    assert list(map(signer, stub.requests)) == [expected]


def test_a_web_identity_may_assume_another_role(stub, source, tmp_path):
    (tmp_path / "token").write_text(f"{SECRET}\n")
    source(
        stub.url,
        sts_endpoint=stub.url,
        assume_role_with_web_identity={"role_arn": ROLE, "web_identity_token_file": "token"},
        assume_role={"role_arn": ROLE, "external_id": "ours", "tags": {"team": "a"}, "policy": None},
    ).read(VERSION)
    identity, role, read = stub.requests
    assert dict(parse_qsl(identity.body.decode()))["WebIdentityToken"] == SECRET
    assert {("ExternalId", "ours"), ("Tags.member.1.Key", "team")} <= set(parse_qsl(role.body.decode()))
    assert (signer(role), signer(read)) == ("AssumeRoleWithWebIdentity", "AssumeRole")


def test_a_role_that_is_denied_is_named(stub, source):
    stub.always(403, b"<ErrorResponse>" + error("AccessDenied") + b"</ErrorResponse>")
    assert "sts:AssumeRole" in refusal(serials, source(stub.url, sts_endpoint=stub.url, role_arn=ROLE))


def test_the_old_endpoint_variable_and_a_customer_key(stub, source, monkeypatch):
    key = b64encode(b"k" * 32).decode()
    monkeypatch.setenv("AWS_S3_ENDPOINT", stub.url)
    monkeypatch.setenv("AWS_SSE_CUSTOMER_KEY", key)
    source(None, encrypt=True).read(VERSION)
    assert stub.requests[0].headers["x-amz-server-side-encryption-customer-key"] == key


def test_an_empty_answer_is_not_the_end_of_the_listing(stub, source):
    stub.always(200, b"")
    assert "not a listing" in refusal(serials, source(stub.url))


def test_the_engines_variable_names_the_shared_config(stub, source, tmp_path, monkeypatch):
    (tmp_path / "config").write_text("[profile audit]\naws_access_key_id = from-config\naws_secret_access_key = s\n")
    monkeypatch.setenv("AWS_SHARED_CONFIG_FILE", str(tmp_path / "config"))
    source(stub.url, profile="audit").read(VERSION)
    assert "from-config" in stub.requests[0].headers["Authorization"]
    assert "more than one" in refusal(source(stub.url, shared_config_files=["config", "config"]).read, VERSION)


def test_no_proxy_is_heeded(stub, source, serve):
    proxy = serve(lambda request: (200, state(2)))
    assert source(stub.url, http_proxy=proxy.url).read(VERSION) == state(2)
    assert source(stub.url, http_proxy=proxy.url, no_proxy="example.com,127.0.0.0/8").read(VERSION) == state(1)


def test_a_session_of_aws_login_is_looked_for(stub, source, tmp_path):
    (tmp_path / "config").write_text(f"[profile me]\nlogin_session = {ROLE}\n")
    assert "aws login" in refusal(source(stub.url, profile="me", shared_config_files=["config"]).read, VERSION)
