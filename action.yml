name: tfmend
description: Finish a Terraform or OpenTofu apply that stopped halfway, and find the replacements that it lost.

inputs:
  taint:
    description: >-
      true or false. With true, tfmend taints what is lost or at risk, so that a re-run replaces it.
      That changes your state, so there is no default. Modes check, plan and resume go without it.
  rewind:
    description: true to put the old values of a failed update back in state, so that a re-run makes it again.
    default: "false"
  mode:
    description: >-
      ci after an apply, check before one, or audit to search the backend's state history as well.
      plan saves a plan that has what an earlier failure lost. resume applies that plan, or finishes it if an earlier try failed.
    default: ci
  plan-args:
    description: For plan, more arguments for the engine, one a line, such as -var-file=prod.tfvars.
    default: ""
  retry:
    description: For resume, how many times to try again after a failure that may pass, such as a throttle.
    default: ""
  allow:
    description: >-
      For resume, what may differ from the approved plan, one address a line, as for --allow.
      An example is a module that builds its package anew in every plan.
    default: ""
  since:
    description: For an audit, the date from which to search.
    default: ""
  extra:
    description: For an audit, the SDK that the backend needs. s3, gcs or azure.
    default: ""
  working-directory:
    description: The root module, or with recursive the folder above the roots. Other paths start here.
    default: .
  plan:
    description: The saved plan, which mode plan writes. Without it and log, tfmend uses its saved runs, and what lies in the folder.
    default: ""
  log:
    description: The apply's output. For several files, one a line, oldest first.
    default: ""
  state:
    description: A copy of the state, for a job that cannot reach the backend.
    default: ""
  recursive:
    description: true for one report on every root module or Terragrunt unit below working-directory.
    default: "false"
  require-evidence:
    description: With recursive, true to fail if any root has no evidence.
    default: "false"
  engine:
    description: terraform, tofu, terragrunt or a path. By default, what the evidence shows.
    default: ""
  fail-on:
    description: What fails the step, as for the --fail-on of `tfmend ci` or `tfmend check`.
    default: ""
  out:
    description: The folder for report.json, report.md, junit.xml and recovery.sh. Empty for none.
    default: tfmend-report
  comment:
    description: true to keep the report in one pull-request comment. The job needs write access to pull requests.
    default: "false"
  comment-key:
    description: Tells apart the comments of jobs that share working-directory, as in a matrix of workspaces.
    default: ""
  github-token:
    description: Used only for the comment.
    default: ${{ github.token }}

outputs:
  count:
    description: How many instances are lost or at risk.
    value: ${{ steps.tfmend.outputs.count }}
  addresses:
    description: Those addresses, as a JSON array.
    value: ${{ steps.tfmend.outputs.addresses }}
  invoke:
    description: The addresses of the lost actions, as a JSON array.
    value: ${{ steps.tfmend.outputs.invoke }}
  retry_is_safe:
    description: true or false.
    value: ${{ steps.tfmend.outputs.retry_is_safe }}
  roots:
    description: With recursive, the roots where a person must act or that could not be checked, as a JSON array.
    value: ${{ steps.tfmend.outputs.roots }}

runs:
  using: composite
  steps:
    - id: tfmend
      if: always() # its work comes after a failure or a cancel
      shell: bash
      # Inputs travel as variables, so that no shell reads them as code.
      env:
        TFMEND_INPUT_TAINT: ${{ inputs.taint }}
        TFMEND_INPUT_REWIND: ${{ inputs.rewind }}
        TFMEND_INPUT_MODE: ${{ inputs.mode }}
        TFMEND_INPUT_PLAN_ARGS: ${{ inputs.plan-args }}
        TFMEND_INPUT_RETRY: ${{ inputs.retry }}
        TFMEND_INPUT_ALLOW: ${{ inputs.allow }}
        TFMEND_INPUT_SINCE: ${{ inputs.since }}
        TFMEND_INPUT_EXTRA: ${{ inputs.extra }}
        TFMEND_INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        TFMEND_INPUT_PLAN: ${{ inputs.plan }}
        TFMEND_INPUT_LOG: ${{ inputs.log }}
        TFMEND_INPUT_STATE: ${{ inputs.state }}
        TFMEND_INPUT_RECURSIVE: ${{ inputs.recursive }}
        TFMEND_INPUT_REQUIRE_EVIDENCE: ${{ inputs.require-evidence }}
        TFMEND_INPUT_ENGINE: ${{ inputs.engine }}
        TFMEND_INPUT_FAIL_ON: ${{ inputs.fail-on }}
        TFMEND_INPUT_OUT: ${{ inputs.out }}
        TFMEND_INPUT_COMMENT: ${{ inputs.comment }}
        TFMEND_INPUT_COMMENT_KEY: ${{ inputs.comment-key }}
        TFMEND_GITHUB_TOKEN: ${{ inputs.comment == 'true' && inputs.github-token || '' }}
      run: exec bash "$GITHUB_ACTION_PATH/action/run.sh"
