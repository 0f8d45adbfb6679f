# If GitLab keeps the state, put an access token in TF_HTTP_PASSWORD: a cancel ends the job's token at once.
default:
  image: $DEPLOY_IMAGE # with terraform and tfmend
variables:
  TF_INPUT: "0"
plan:
  script:
    - terraform -chdir=infra init
    - tfmend -chdir=infra plan -out=tfplan
  artifacts:
    access: developer # a plan holds secrets, and other jobs can still fetch it
    expire_in: 3 days
    paths: [infra/tfplan]
apply: # after a failure, retry this job, which keeps the plan
  needs: [plan]
  resource_group: production
  timeout: 1h
  variables:
    RUNNER_SCRIPT_TIMEOUT: 50m # when the job itself times out, after_script and the artifacts are skipped
  script:
    - terraform -chdir=infra init
    - exec tfmend resume infra --plan infra/tfplan --auto-approve --retry 2
  after_script:
    - tfmend ci infra --out tfmend-report
  artifacts:
    when: always
    access: developer # errored.tfstate holds secrets
    expire_in: 3 days
    paths: [tfmend-report, infra/errored.tfstate]
    reports:
      junit: tfmend-report/junit.xml
