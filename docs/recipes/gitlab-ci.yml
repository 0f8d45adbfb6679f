# The image needs terraform or tofu, tfmend, and bash.
apply:
  stage: deploy
  image: $DEPLOY_IMAGE
  resource_group: production
  retry: 0 # a retry makes a new plan, and goes green with the replacement lost
  variables:
    TF_INPUT: "0"
  script:
    - set -o pipefail
    - cd infra
    - terraform init
    - terraform plan -out=tfplan
    - applied=0; terraform apply tfplan 2>&1 | tee -i apply.log || applied=$?
    - checked=0; tfmend ci --plan tfplan --log apply.log --out tfmend-report || checked=$?
    - if [ "$checked" -eq 0 ]; then rm tfplan apply.log; else exit "$checked"; fi
    - exit "$applied"
  artifacts:
    when: always
    access: developer # the plan, the log and errored.tfstate hold secrets
    expire_in: 3 days
    paths:
      - infra/tfmend-report
      - infra/tfplan
      - infra/apply.log
      - infra/errored.tfstate
    reports:
      junit: infra/tfmend-report/junit.xml
