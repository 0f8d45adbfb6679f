default:
  image: $DEPLOY_IMAGE # with terraform and tfmend
variables:
  TF_INPUT: "0"
plan:
  script:
    - terraform -chdir=infra init
    - terraform -chdir=infra plan -out=tfplan
  artifacts:
    access: developer # a plan holds secrets
    expire_in: 3 days
    paths: [infra/tfplan]
apply: # after a failure, retry this job, which keeps the plan
  needs: [plan]
  resource_group: production
  script:
    - terraform -chdir=infra init
    - tfmend resume infra --plan infra/tfplan --auto-approve --retry 2
  after_script:
    - tfmend ci infra --out tfmend-report
  artifacts:
    when: always
    access: developer # .tfmend and errored.tfstate hold secrets
    expire_in: 3 days
    paths: [tfmend-report, infra/.tfmend, infra/errored.tfstate]
    reports:
      junit: tfmend-report/junit.xml
