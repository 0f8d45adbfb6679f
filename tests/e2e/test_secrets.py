"""Secrets in the errors of a real engine, with only its log as evidence."""

import json

import pytest

SECRET = "plum&<custard> it's"


def fail_with(project, configuration, *style):
    (project.folder / "main.tf").write_text('variable "v" { sensitive = true }\n' + configuration)
    project.ok("init")
    result = project.run("apply", "-auto-approve", *style)
    assert result.returncode == 1
    (project.folder / "apply.log").write_text(result.stdout + result.stderr, encoding="utf-8")
    return [failure["message"] for failure in project.report()["failures"]]


def refusing(expression):
    """A condition that is only known during the apply, and whose message quotes the secret."""
    return f"""
resource "terraform_data" "a" {{
  lifecycle {{
    postcondition {{
      condition     = self.id == ""
      error_message = "refused ${{{expression}}} today"
    }}
  }}
}}
"""


@pytest.mark.parametrize("style", ["-no-color", "-json"])
def test_the_engines_own_encodings(project, style):
    (project.folder / "terraform.tfvars").write_text(f"v = {json.dumps(SECRET)}\n")
    forms = ("jsonencode(V)", "jsonencode(jsonencode(V))", "urlencode(V)", "base64encode(V)", 'format("%q", V)')
    quoted = f'join(" or ", [{", ".join(forms)}])'.replace("V", "nonsensitive(var.v)")

    assert fail_with(project, refusing(quoted), style) == [
        'Resource postcondition failed: refused "#" or "\\"#\\"" or # or #== or "#" today'.replace("#", "(sensitive)")
    ]


def test_a_line_of_a_secret_that_reads_as_a_new_error(project):
    (project.folder / "prod.auto.tfvars").write_text("v = <<EOT\nplum-first\nError: plum-second\nplum-third\nEOT\n")
    messages = fail_with(project, refusing("nonsensitive(var.v)"), "-no-color")

    assert "Resource postcondition failed: refused (sensitive)" in " ".join(messages)
    assert "plum" not in " ".join(messages)


def test_a_provisioner_that_prints_a_variable_from_the_environment(project):
    project.env["TF_VAR_v"] = "plum-custard"
    provisioner = 'provisioner "local-exec" { command = "echo no login for $TF_VAR_v; exit 1" }'
    (message,) = fail_with(project, f'resource "terraform_data" "a" {{\n{provisioner}\n}}\n')

    assert message.endswith("Output: no login for (sensitive)")
