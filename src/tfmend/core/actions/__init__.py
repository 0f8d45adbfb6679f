"""Did the Terraform actions of a failed apply run? An action leaves no trace in the state.

    resource "aws_api_gateway_deployment" "orders" {
      rest_api_id = aws_api_gateway_rest_api.orders.id
      lifecycle {
        action_trigger {
          events  = [after_create]
          actions = [action.aws_lambda_invoke.warm]
        }
      }
    }

If the deployment is created and the action then does not run, no later plan has the action again. verdicts.py judges
one invocation. judge.py gathers the facts for that from all the applies.

In this folder, a `trigger` is the resource with the action_trigger block. An `Invocation` is an action as a plan lists
it, a `Call` is an action as a log shows it running, and an `ActionCall` is what one -invoke flag would run.
"""
