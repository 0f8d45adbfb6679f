audit:
  image: $DEPLOY_IMAGE # with terraform, git and tfmend
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  variables:
    GIT_DEPTH: "0" # git shows when each rule was added
  script:
    - terraform -chdir=infra init -input=false
    - tfmend audit infra
