# If GitLab keeps the state, put an access token in TF_HTTP_PASSWORD: a cancel ends the job's token at once.
default:
  image: $DEPLOY_IMAGE # with terraform, tfmend and openssl
variables:
  TF_INPUT: "0"
plan:
  script:
    - terraform -chdir=infra init
    - tfmend -chdir=infra plan -out=tfplan
    - '[ "${#PLAN_KEY}" -ge 32 ] || { echo "Set the variable PLAN_KEY to 32 or more random characters."; exit 1; }'
    - openssl enc -aes-256-cbc -pbkdf2 -pass env:PLAN_KEY -in infra/tfplan -out infra/tfplan.enc
  artifacts: # a plan holds secrets, and in a public project any job's token can fetch an artifact
    expire_in: 3 days
    paths: [infra/tfplan.enc]
apply: # after a failure, retry this job, which keeps the plan
  needs: [plan]
  resource_group: production
  timeout: 1h
  variables:
    RUNNER_SCRIPT_TIMEOUT: 50m # when the job itself times out, after_script and the artifacts are skipped
  script:
    - terraform -chdir=infra init
    - openssl enc -d -aes-256-cbc -pbkdf2 -pass env:PLAN_KEY -in infra/tfplan.enc -out infra/tfplan
    - exec tfmend resume infra --plan infra/tfplan --auto-approve --retry 2
  after_script:
    - '[ ! -e infra/errored.tfstate ] || openssl enc -aes-256-cbc -pbkdf2 -pass env:PLAN_KEY -in infra/errored.tfstate -out infra/errored.tfstate.enc'
    - tfmend ci infra --out tfmend-report
  artifacts:
    when: always
    expire_in: 3 days
    paths: [tfmend-report, infra/errored.tfstate.enc]
    reports:
      junit: tfmend-report/junit.xml
