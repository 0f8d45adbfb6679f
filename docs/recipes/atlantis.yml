# Server-side repos.yaml. The server's image needs tfmend.
repos:
  - id: /.*/
    workflow: tfmend
workflows:
  tfmend:
    plan:
      steps: [init, plan]
    apply:
      steps:
        - env: # the engine that made the plan. Atlantis's default one may have no version in its name.
            name: TFMEND_ENGINE
            command: command -v "$ATLANTIS_TERRAFORM_DISTRIBUTION$ATLANTIS_TERRAFORM_VERSION" || echo "$ATLANTIS_TERRAFORM_DISTRIBUTION"
        # Atlantis deletes the folder when the pull request closes, so the debts go into the state.
        - run: TFMEND_TAINT=1 TFMEND_RETRY=2 exec "tfmend-$ATLANTIS_TERRAFORM_DISTRIBUTION" apply -input=false -no-color "$PLANFILE"
        - run: tfmend ci
