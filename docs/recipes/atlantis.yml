# Server-side repos.yaml, for Atlantis 0.33 or later. The server's image needs tfmend.
repos:
  - id: /.*/
    workflow: tfmend
workflows:
  tfmend:
    plan:
      steps:
        - init
        - &engine
          env: # the project's own version. Atlantis's default engine may have no version in its name.
            name: TFMEND_ENGINE
            command: command -v "$ATLANTIS_TERRAFORM_DISTRIBUTION$ATLANTIS_TERRAFORM_VERSION" || echo "$ATLANTIS_TERRAFORM_DISTRIBUTION"
        # As Atlantis's own plan step does, this selects the workspace, reads env/WORKSPACE.tfvars, and passes on the
        # comment's arguments. Those come with a backslash before each character, which xargs takes off.
        - run: |
            [ "$WORKSPACE" = default ] || "$TFMEND_ENGINE" workspace select -or-create "$WORKSPACE" || exit
            set -- plan -input=false -no-color "-out=$PLANFILE"
            [ ! -f "env/$WORKSPACE.tfvars" ] || set -- "$@" "-var-file=env/$WORKSPACE.tfvars"
            printf %s "$COMMENT_ARGS" | sed -E 's/((\\.)+),?/\1 /g' | xargs "tfmend-$ATLANTIS_TERRAFORM_DISTRIBUTION" "$@"
    apply:
      steps:
        - *engine
        # Atlantis deletes the folder when the pull request closes, so what is lost goes into the state.
        - run: TFMEND_TAINT=1 TFMEND_RETRY=2 exec "tfmend-$ATLANTIS_TERRAFORM_DISTRIBUTION" apply -input=false -no-color "$PLANFILE"
        - run: tfmend ci
