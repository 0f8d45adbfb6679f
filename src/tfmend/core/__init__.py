"""What did a failed apply leave undone, and will the next plan bring it back?

Every file here opens with a question about these two resources, "the API" and "the deployment":

    resource "aws_api_gateway_rest_api" "orders" {
      body = file("openapi.json")
    }

    resource "aws_api_gateway_deployment" "orders" {
      rest_api_id = aws_api_gateway_rest_api.orders.id
      lifecycle {
        create_before_destroy = true
        replace_triggered_by  = [aws_api_gateway_rest_api.orders]
      }
    }

The API is the *trigger*, and the deployment is its *dependent*. If an apply updates the API and fails before it creates
the new deployment, no later plan replaces the old one, because the API no longer changes. That replacement is *lost*.
A *plain plan* is `terraform plan` with no -replace, -target or other mode. runs/__init__.py explains the other words.

Start with analysis.py, which has the whole job on one screen. Then follow one replacement:

    graph.py          Which instances trigger which?
    firing.py         Does this change fire that trigger?
    expected.py       What should each apply have replaced?
    old_or_new.py     Is the object in the state the old one or its replacement?
    next_plan.py      Will a plain plan replace the old one anyway?
    verdicts.py       So is the replacement done, pending, at risk, lost or unknown?
    findings.py       The result, which the reports and the recovery read.

The other files can wait for a second reading:

    replacements.py   One verdict for an instance that several applies were to replace.
    rollbacks.py      A replacement that is no longer needed, because its trigger never changed.
    updates.py        An update that failed, but whose values were saved in the state.
    actions/          A Terraform action that never ran.
    noted.py          The same verdicts, from the note that tfmend leaves in the state.
    not_checked.py    What the evidence could not show.
    plan_progress.py  Which changes of the plan are done, failed or waiting.
"""
