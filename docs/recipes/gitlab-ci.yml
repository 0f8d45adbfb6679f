apply:
  image: $DEPLOY_IMAGE # with terraform and tfmend
  resource_group: production
  variables:
    TF_INPUT: "0"
    TFMEND_TAINT: "1"
  script:
    - terraform -chdir=infra init
    - tfmend-terraform -chdir=infra apply -auto-approve
    - tfmend ci infra # after_script cannot fail the job
  after_script:
    - tfmend ci infra --taint --out tfmend-report
  artifacts:
    when: always
    access: developer # .tfmend and errored.tfstate hold secrets
    expire_in: 3 days
    paths: [tfmend-report, infra/.tfmend, infra/errored.tfstate]
    reports:
      junit: tfmend-report/junit.xml
