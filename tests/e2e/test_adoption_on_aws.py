"""One search on the real AWS provider, against moto. Only Terraform has `query`."""

import boto3
import pytest

from tests.e2e.aws.provider import find_provider
from tests.e2e.aws.proxy import Fault, Harm, proxy_for
from tests.e2e.faults.http_backend import HttpBackend
from tests.e2e.project import Project
from tests.e2e.s3 import s3_bucket
from tests.e2e.test_after_a_kill import HTTP_BACKEND, RESUME, flag_in, ids_in, output_of
from tests.support import require

SECRET = "a-strangers-made-up-secret"
MODULE = """
provider "aws" { region = "us-west-2" }
resource "aws_sns_topic" "inner" { name = "inner" }
"""
ROOT = """
provider "aws" { region = "us-east-1" }
provider "aws" {
  alias  = "europe"
  region = "eu-west-1"
}
module "own_provider" { source = "./own_provider" }

resource "aws_sns_topic" "keyed" {
  for_each = toset(["made", "never-made"])
  name     = each.key
}
resource "aws_sns_topic" "aliased" {
  provider = aws.europe
  name     = "aliased"
}
resource "aws_vpc" "twin" { cidr_block = "10.7.0.0/16" }
resource "aws_cloudwatch_log_group" "same_name" {
  name              = "same-name"
  retention_in_days = 7
}
resource "aws_iam_policy" "denied" {
  name   = "denied"
  policy = jsonencode({ Version = "2012-10-17", Statement = [{ Effect = "Deny", Action = "*", Resource = "*" }] })
}
"""
IMPORT_BY_IDENTITY = """
provider "aws" { region = "us-east-1" }
resource "aws_cloudwatch_log_group" "audit" { name = "audit" }
import {
  to       = aws_cloudwatch_log_group.audit
  identity = { name = "audit", region = "%s" }
}
"""
NOT_TO_IMPORT = (
    "aws_vpc.twin",
    "aws_cloudwatch_log_group.same_name",
    "aws_iam_policy.denied",
    "module.own_provider.aws_sns_topic.inner",
)


@pytest.fixture
def account(tmp_path, monkeypatch):
    """An initialised root with a saved plan, its backend, and the proxy in front of its account."""
    program = find_provider(require("terraform")) or require("terraform-provider-aws")
    monkeypatch.setenv("MOTO_EC2_LOAD_DEFAULT_AMIS", "false")
    with s3_bucket() as moto, proxy_for(moto.endpoint, "200000000001") as proxy, HttpBackend() as backend:
        project = Project(tmp_path / "infra", "terraform")
        project.env |= moto.env | backend.env | {"AWS_ENDPOINT_URL": proxy.url}
        (project.folder / "own_provider").mkdir()
        (project.folder / "own_provider" / "main.tf").write_text(MODULE)
        (project.folder / "main.tf").write_text(HTTP_BACKEND + ROOT)
        project.ok("init", f"-plugin-dir={program.parents[5]}")
        project.ok("plan", "-out=tfplan")
        yield project, backend, proxy


def files_with(text, folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "providers" not in path.parts)
    return [path for path in files if text.encode() in path.read_bytes()]


def test_with_no_log_only_what_is_found_once_and_fits_is_adopted(account, tmp_path):
    project, backend, proxy = account

    def client(service, region="us-east-1"):
        return boto3.Session("made-up", "made-up", region_name=region).client(service, endpoint_url=proxy.url)

    sns, ec2, logs = client("sns"), client("ec2"), client("logs")
    for number in range(100):  # These fill the first page, and the default limit of a query.
        sns.create_topic(Name=f"another-{number}", Attributes={"DisplayName": SECRET})
    made = sns.create_topic(Name="made")["TopicArn"]
    aliased = client("sns", "eu-west-1").create_topic(Name="aliased")["TopicArn"]
    in_the_wrong_region = sns.create_topic(Name="aliased")["TopicArn"]
    twins = [ec2.create_vpc(CidrBlock="10.7.0.0/16")["Vpc"]["VpcId"] for _ in range(2)]
    logs.create_log_group(logGroupName="same-name")
    logs.put_retention_policy(logGroupName="same-name", retentionInDays=365)
    proxy.fault = Fault(Harm.DENIED, "ListPolicies", times=1000)
    lock = backend.hold_lock()

    stopped = project.tfmend(*RESUME, "--plan", "tfplan")

    said = output_of(stopped)
    assert (stopped.returncode, flag_in(stopped, "--unlock"), backend.state) == (3, lock, b""), said
    assert [each for each in (made, aliased, *twins, *NOT_TO_IMPORT) if each not in said] == [], said
    assert [each for each in (in_the_wrong_region, "never-made", SECRET) if each in said] == [], said
    assert proxy.fault.hits > 0

    logs.delete_log_group(logGroupName="same-name")
    flags = ("--unlock", lock, "--adopt", flag_in(stopped, "--adopt"), "--handled", "orphans")
    finished = project.tfmend(*RESUME, "--plan", "tfplan", *flags)

    assert finished.returncode == 0, output_of(finished)
    ids, created = ids_in(backend.state), [call for call in proxy.took_effect if call.startswith("CreateTopic")]
    assert (ids["keyed", "made"], ids["aliased", None], len(ids)) == (made, aliased, 7)
    assert ids["twin", None] not in twins
    assert len(created) == 103 + 2  # Terraform has created only "never-made" and "inner".
    assert SECRET not in output_of(finished)
    assert (files_with(SECRET, tmp_path), list(project.folder.glob("tfmend_generated*"))) == ([], [])


def test_an_import_of_a_twin_with_the_same_id_is_outside_the_approval(account):
    project, _, proxy = account
    for plan, region in (("approved", "us-east-1"), ("other", "eu-west-1")):
        session = boto3.Session("made-up", "made-up", region_name=region)
        session.client("logs", endpoint_url=proxy.url).create_log_group(logGroupName="audit")
        (project.folder / "main.tf").write_text(HTTP_BACKEND + IMPORT_BY_IDENTITY % region)
        project.ok("plan", f"-out={plan}")
    project.beside("approved.json").write_text(project.ok("show", "-json", "approved"))

    same = project.tfmend("verify", "approved", "--strict", "--plan", "../approved.json")
    twin = project.tfmend("verify", "other", "--strict", "--plan", "approved")

    assert "The approved plan has that too" in output_of(same)
    assert (twin.returncode, "did not import that one" in output_of(twin)) == (3, True)
