"""Which failures a pasted text holds, and the advice for each. The errors are made up around the real phrases."""

import json

import pytest

from tests.support import report

ABSENT = """Error: Provider produced inconsistent result after apply

When applying changes to {}, provider "acme" produced an unexpected new value: Root object was present, but now absent.

"""


def failures(folder, text):
    (folder / "error.log").write_text(text, encoding="utf-8")
    return report(folder, logs=["error.log"])["failures"]


def test_errors_that_differ_only_in_the_instance_that_they_name_are_two_failures(tmp_path):
    text = "".join(map(ABSENT.format, ("cloud_vm.a", "cloud_vm.b", "cloud_vm.a")))
    assert [failure["address"] for failure in failures(tmp_path, text)] == ["cloud_vm.a", "cloud_vm.b"]


def test_the_path_of_an_unknown_value_names_the_instance(tmp_path):
    text = "Error: Provider returned invalid result object after apply\n\n"
    text += "The provider still indicated an unknown value for module.app.cloud_vm.a[0].ip. That is a bug.\n"
    assert [failure["address"] for failure in failures(tmp_path, text)] == ["module.app.cloud_vm.a[0]"]


def test_a_wrapper_that_only_introduces_the_engines_error_is_no_failure(tmp_path):
    text = "Error: the command said: ╷\n│ Error: creating VM: AccessDenied\n│ \n│   with cloud_vm.a,\n╵\n"
    assert [failure["cause"] for failure in failures(tmp_path, text)] == ["permission"]


@pytest.mark.parametrize(
    ("error", "cause", "advice", "words"),
    [
        ("Error 429: Quota exceeded for 'Writes per day', rateLimitExceeded", "quota", "fix_first", "whole day"),
        ("Error 429: Quota exceeded for 'Writes per minute', rateLimitExceeded", "throttled", "retry", "-parallelism"),
        ("rpc error: code = ResourceExhausted desc = message larger than max", "configuration", "fix_first", "gRPC"),
        ("deleting x: RepositoryNotEmptyException: no", "in_use", "fix_first", "force_delete"),
        ("deleting x: BucketNotEmpty: no", "in_use", "fix_first", "force_destroy"),
        ("cannot reuse a name that is still in use", "already_exists", "fix_first", "helm status"),
        ("file: function returned an inconsistent result", "inconsistent_result", "fix_first", "Build it first"),
        ("Root resource was present, but now absent", "inconsistent_result", "retry", "outside the state"),
    ],
)
def test_the_advice_fits_the_error(tmp_path, error, cause, advice, words):
    (failure,) = failures(tmp_path, f"Error: {error}\n")
    assert (failure["cause"], failure["advice"]) == (cause, advice)
    assert words in json.dumps(failure)
