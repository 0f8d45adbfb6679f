import json

import pytest

from tests.support import FIXTURES, ROOT, report
from tfmend.failures.causes.classify import classify
from tfmend.failures.causes.signatures import Cause
from tfmend.read.address import parse_address
from tfmend.read.log.run import Diagnostic

# Made-up errors around the tokens that the services use.
ERRORS = [
    ("throttled", "creating x: StatusCode: 400, api error Throttling: Rate exceeded"),
    ("throttled", "InvalidParameterValueException: throttled by EC2. EC2 Error Code: RequestLimitExceeded"),
    ("throttled", "googleapi: Error 403: Quota exceeded for quota metric 'Writes', rateLimitExceeded"),
    ("throttled", "unexpected status 429 (429 Too Many Requests) with error: RetryableError"),
    ("throttled", "googleapi: Error 409: There were concurrent policy changes."),
    ("throttled", "failed to get rate limit token, retry quota exceeded"),
    ("quota", "creating EC2 VPC: StatusCode: 400, api error VpcLimitExceeded: no more"),
    ("quota", "creating x: StatusCode: 429, ServiceQuotaExceededException: at most 5"),
    ("quota", 'Status=409 Code="OperationNotAllowed" results in exceeding quota limits of Core'),
    ("quota", "Quota 'CPUS' exceeded. Limit: 24.0 in region"),
    ("timed_out", "waiting for RDS (db) create: timeout while waiting for state to become 'available'"),
    ("timed_out", "polling: context deadline exceeded"),
    ("timed_out", "timed out waiting for the condition"),
    ("propagation", "timeout while waiting for state to become 'success': WAFUnavailableEntityException: later"),
    ("propagation", "InvalidParameterValueException: The role defined for the function cannot be assumed by Lambda."),
    ("propagation", "MalformedPolicyDocument: Invalid principal in policy"),
    ("propagation", "Error 403: Run API has not been used in project 1 before, PERMISSION_DENIED"),
    ("already_exists", "creating IAM Role (ci): EntityAlreadyExists: Role exists"),
    ("already_exists", 'A resource with the ID "/subscriptions/1/x" already exists - import it'),
    ("already_exists", "cannot re-use a name that is still in use"),
    ("permission", "api error UnauthorizedOperation: You may not"),
    ("permission", 'Code="AuthorizationFailed" Message="no"'),
    ("permission", 'secrets is forbidden: User "ci" cannot create resource'),
    ("credentials", "api error ExpiredToken: The security token is expired"),
    ("credentials", "AADSTS700024: Client assertion is not within its valid time range"),
    ("credentials", "Unauthorized"),
    ("in_use", "deleting subnet: DependencyViolation: has dependencies"),
    ("in_use", 'Code="InUseSubnetCannotBeDeleted"'),
    ("locked", "Error acquiring the state lock\nConditionalCheckFailedException: The conditional request failed"),
    ("locked", "another operation (install/upgrade/rollback) is in progress"),
    ("state_write", "Failed to save state\nError saving state: ExpiredToken"),
    ("stale_plan", "Saved plan is stale"),
    ("provider_start", "Failed to load plugin schemas\ntimeout while waiting for plugin to start"),
    ("provider_crash", "Plugin did not respond"),
    ("inconsistent_result", "Provider produced inconsistent result after apply"),
    ("condition", "Resource postcondition failed\nthe bucket already exists"),
    ("provisioner", "local-exec provisioner error\nOutput: AccessDenied"),
    ("stuck_stack", "Stack:arn is in UPDATE_ROLLBACK_FAILED state and can not be updated."),
    ("permission", 'waiting for stack: UPDATE_ROLLBACK_COMPLETE: ["AccessDenied on bucket"]'),
    ("interrupted", "execution halted"),
    ("other", "googleapi: Error 400: That account does not exist., invalid"),
    ("propagation", 'Code="RetryableError" Details=[{"code":"ReferencedResourceNotProvisioned"}]'),
    ("other", "adding a rule: exceeded the rules of 'edge_ratelimit'"),
    ("other", "putting alarm prod-AccessDenied-count: it went wrong"),
    ("other", "StatusCode: 400, InvalidParameterException: That did not work."),
    ("other", "StatusCode: 400, InvalidSubnetID.NotFound: no subnet has that id"),
    ("configuration", "StatusCode: 400, InvalidParameterException: The port must be a number."),
    ("throttled", "StatusCode: 400, InvalidParameterValueException: The call has been throttled."),
    ("throttled", "rpc error: code = ResourceExhausted desc = slow"),
    ("throttled", "PUT https://api.example.com/x: 403 API rate limit exceeded for user"),
    ("credentials", "rpc error: code = Unauthenticated desc = who"),
    ("credentials", "GET https://api.example.com/user: 401 Who []"),
    ("permission", "404-NotAuthorizedOrNotFound, no"),
    ("permission", "googleapi: Error 403: no, forbidden"),
    ("quota", 'Status=400 Code="PublicIPCountLimitReached" Message="no"'),
    ("already_exists", "creating x: StatusCode: 400, DuplicateTargetGroupName: no"),
    ("in_use", "deleting x: StatusCode: 400, RepositoryNotEmptyException: no"),
    ("timed_out", "Deployment exceeded its progress deadline"),
    ("transient", "creating x: StatusCode: 503, no"),
    ("transient", "creating x: StatusCode: 409, OperationAborted: no"),
    ("transient", "Get x: net/http: TLS handshake timeout"),
    ("transient", "Post x: dial tcp: lookup x: odd answer"),
    ("other", "No good. http status code: 400. Sorry"),
    ("configuration", "no change found for a.b[1] in module.c"),
    ("configuration", "Get x: dial tcp 127.0.0.1:80: connect: connection refused"),
    ("other", "operation error Lambda: PutConcurrentLimit, port 429 is odd"),
    ("throttled", "creating x: StatusCode: 429, something new"),
    ("quota", "creating x: StatusCode: 403, LimitExceeded: no more"),
    ("configuration", "creating Alarm (ThrottlingException-count): ValidationError: bad period"),
    ("throttled", "creating x: StatusCode: 429, request limit exceeded"),
    ("quota", "googleapi: Error 429: Quota exceeded for disks"),
    ("credentials", "creating x: StatusCode: 401, you have reached the limit of attempts"),
    ("transient", "creating x: StatusCode: 400, InternalServiceErrorException: no"),
    ("transient", "googleapi: Error 412: Invalid fingerprint., conditionNotMet"),
    ("transient", "creating x\nRESPONSE 409: no ERROR CODE: ResourceGroupBeingDeleted"),
    ("timed_out", "the server was unable to return a response in the time allotted"),
    ("configuration", 'Status=400 Code="DeploymentNameLengthLimitExceeded"'),
    ("other", "creating x: StatusCode: 400, ConflictException: no"),
    ("other", "reading x: StatusCode: 404, EntityNotExistsException: no"),
    ("other", "reading x: StatusCode: 404, NoSuchHostedZone: no"),
    ("configuration", "creating x: InvalidViewerCertificate: no"),
    ("configuration", "Get x: x509: certificate signed by unknown authority"),
    ("other", "No good. (InvalidParameterValue)"),
    ("other", "POST x: 422 (request 1) no"),
    ("permission", "AuthFailure: You do not have permission to see it"),
    ("other", "waiting for Alarm (VpcLimitReached) creation: no"),
    ("permission", "Error waiting for x: Error code 7, message: no"),
    ("other", "Error waiting for x: Error code 9, message: no"),
    ("quota", "Failed: we do not have sufficient large capacity"),
    ("provider_crash", "unexpected EOF"),
    ("transient", "Get x: unexpected EOF"),
    ("permission", "making x: Authorization failed for it"),
    ("timed_out", "making x: 2 of them hit a timeout. Sorry"),
    ("transient", "Get x: i/o timeout"),
    ("configuration", "making x: ValidationError: bad timeout."),
    ("in_use", "1 error occurred: * QueueNotEmptyException: no. status code: 400"),
    ("configuration", "InvalidThingStateFault: it is in stopped state"),
    ("configuration", 'Set "a" is invalid: spec: Forbidden: no updates'),
    ("permission", 'Put "https://example.com/x": Forbidden'),
    ("permission", "making x: User does not have WRITE on it"),
    ("configuration", "size is not allowed on a queue"),
    ("provider_crash", "The plugin encountered an error, and failed to respond to the call."),
    ("inconsistent_result", "provider x produced an unexpected new value: .size: was 1"),
    ("already_exists", "making x: NAME_ALREADY_IN_USE: no"),
    ("configuration", "making x: it must have a size"),
    ("other", 'creating Role "AccessDenied": bad name'),
]


def cause_of(text, address=None):
    summary, _, detail = text.partition("\n")
    return classify(Diagnostic(summary, detail, address)).cause


@pytest.mark.parametrize(("cause", "text"), ERRORS)
def test_signatures(cause, text):
    assert cause_of(text) == cause


def test_a_token_is_found_across_a_wrap_inside_a_word():
    assert cause_of("creating x\napi error Thrott lingExcep tion") == "throttled"


def test_a_resource_name_is_no_cause():
    assert cause_of("Invalid value\nin cloud_alarm.AccessDenied", parse_address("cloud_alarm.AccessDenied")) == "other"


def diagnose(tmp_path, *lines):
    (tmp_path / "apply.log").write_text("\n".join(lines), encoding="utf-8")
    return report(tmp_path, logs=["apply.log"])


def test_the_source_snippet_is_no_cause_and_is_not_quoted(tmp_path):
    found = diagnose(
        tmp_path,
        "Error: Invalid value",
        '  on main.tf line 4, in resource "a" "b":',
        '   4:   name = "ThrottlingException"',
        "    ├────────────────",
        '    │ var.x is "AccessDenied"',
        "That will not do.",
    )
    assert [(each["cause"], each["message"], each["line"]) for each in found["failures"]] == [
        ("other", "Invalid value: That will not do.", 4)
    ]


def test_a_log_alone_diagnoses_and_says_what_it_could_not_check(tmp_path):
    found = diagnose(tmp_path, (FIXTURES / "aws-throttled-deployment" / "apply.log").read_text())

    (failure,) = found["failures"]
    assert (failure["address"], failure["operation"], failure["advice"]) == (
        "aws_api_gateway_deployment.orders",
        "create",
        "retry",
    )
    assert "-parallelism" in failure["guidance"]
    assert found["conclusion"].startswith("Could not check")


def test_a_hung_create_points_at_the_wrong_arn_and_not_at_a_timeout():
    (failure,) = report(FIXTURES / "aws-hung-listener-rule")["failures"]

    assert (failure["elapsed_seconds"], failure["advice"], failure["snippet"]) == (40, "fix_first", None)
    for words in ("listener_arn", "load balancer", "TF_LOG_PROVIDER", "whether the object exists"):
        assert words in failure["guidance"]


def test_a_propagation_delay_shows_the_timeouts_block_and_where_it_goes():
    (failure,) = report(FIXTURES / "aws-waf-propagation")["failures"]

    assert failure["snippet"] == 'timeouts {\n  create = "10m"\n}'
    for words in ("fresh plan", "depends_on will not help", "module.firewall", "firewall/main.tf:"):
        assert words in failure["guidance"]


def test_no_timeouts_block_for_a_resource_without_one(story):
    story.resource("cloud_vm.a", ["create"]).log("cloud_vm.a: Creating...").error(
        "cloud_vm.a", "WAFUnavailableEntityException"
    )
    assert [(each["cause"], each["snippet"]) for each in story.report()["failures"]] == [("propagation", None)]


def test_a_plugin_that_never_starts_leaves_the_saved_plan_good():
    (failure,) = report(FIXTURES / "plugin-start")["failures"]

    for words in ("Nothing was applied", "saved plan is still good", "security software", "memory", "provider cache"):
        assert words in failure["guidance"]


@pytest.mark.parametrize("said", ["ThrottlingException", "signal: interrupt"])
def test_a_failed_action_is_never_a_plain_retry(tmp_path, said):
    found = diagnose(tmp_path, "Interrupt received.", "Error: Error when invoking action", f"It failed: {said}")
    (failure,) = found["failures"]
    assert (failure["cause"], failure["advice"]) == ("provisioner", "fix_first")
    assert "-invoke" in failure["guidance"]
    assert not classify(Diagnostic("Error when invoking action", said)).is_exact


def test_a_stuck_stack_points_to_the_stack_command(tmp_path):
    (failure,) = diagnose(tmp_path, "Error: Stack:a is in UPDATE_ROLLBACK_FAILED state and can not be updated")[
        "failures"
    ]
    assert "tfmend stack" in failure["guidance"]


def test_the_root_cause_leads_and_echoes_fold(tmp_path):
    lines = [
        "a.b: Creating...",
        "Error: execution halted",
        "Error: execution halted",
        "Error: ExpiredToken",
        "  with a.b,",
    ]
    assert [each["cause"] for each in diagnose(tmp_path, *lines)["failures"]] == ["credentials"]


def test_a_log_that_just_stops_names_what_was_in_flight(tmp_path):
    found = diagnose(tmp_path, "a.b: Creating...", "a.b: Still creating... [1m10s elapsed]")
    assert [(each["address"], each["cause"], each["elapsed_seconds"]) for each in found["failures"]] == [
        ("a.b", "killed", 70)
    ]


@pytest.mark.parametrize(
    ("attribute", "secret", "quoted"),
    [
        ("hidden", "open sesame 42", "open sesame 42"),
        ("hidden", "open-sesame-42", "open-ses\name-42"),
        ("hidden", 'open"sesame', 'open\\"sesame'),
        ("hidden", '{"key": "open-sesame"}', "open-sesame"),
        ("master_password", "open-sesame-42", "open-sesame-42"),
        ("size", "small", "postgres://me:open-sesame@db"),
    ],
)
def test_secrets_are_masked_in_error_text(story, attribute, secret, quoted):
    story.resource("cloud_vm.a", ["update"], before={attribute: secret}).updating("cloud_vm.a")
    found = story.error("cloud_vm.a", f"bad value {quoted} given").report()

    assert "open" not in json.dumps(found["failures"])
    assert "(sensitive)" in found["failures"][0]["message"]


def test_a_state_in_the_log_is_not_echoed(tmp_path):
    dump = json.dumps({"version": 4, "lineage": "x", "resources": [{"id": "from-the-state"}]}, indent=2)
    found = diagnose(
        tmp_path, "a.b: Creating...", dump, "Error: Failed to persist state to backend", "It is here:", dump
    )

    assert "from-the-state" not in json.dumps(found)
    assert found["hazards"] == ["unsaved_state"]


def test_the_docs_list_every_cause():
    page = (ROOT / "docs" / "causes.md").read_text()
    assert [cause for cause in Cause if f"| `{cause}` |" not in page] == []


CANCELLED = "Error: Request cancelled\n\n  with cloud_vm.web,\n  on main.tf line 1:\n   1: x\n\n"
DENIED = "Error: creating the disk: AccessDenied: no\n\n  with cloud_disk.a,\n  on main.tf line 1:\n   1: x\n\n"


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (CANCELLED, [("cloud_vm.web", "other")]),
        (f"Interrupt received.\n{CANCELLED}", [("cloud_vm.web", "interrupted")]),
        (f"{CANCELLED}Error: The cloud plugin crashed!\n", [("cloud_vm.web", "provider_crash")]),
        (f"{DENIED}Error: the step failed: creating the disk: AccessDenied: no\n", [("cloud_disk.a", "permission")]),
        (f"{DENIED}Error: Terraform exited with code 1.\n", [("cloud_disk.a", "permission")]),
        ("│ Error: timed out\n│ \n│   with cloud_vm.web\n", [("cloud_vm.web", "timed_out")]),
    ],
)
def test_the_rest_of_the_log_says_what_an_error_is(tmp_path, log, expected):
    (tmp_path / "apply.log").write_text(log, encoding="utf-8")
    assert [(each["address"], each["cause"]) for each in report(tmp_path)["failures"]] == expected
