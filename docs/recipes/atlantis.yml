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
        # Atlantis deletes the folder when the pull request closes, so the debts go into the state.
        - run: TFMEND_TAINT=1 TFMEND_RETRY=2 exec tfmend-terraform apply -input=false -no-color "$PLANFILE"
        - run: tfmend ci
