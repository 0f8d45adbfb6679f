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
        # The next `atlantis plan` overwrites $PLANFILE, so the check runs in the same step as the apply.
        - run: |
            umask 077
            log=$(mktemp)
            trap 'rm -f "$log"' EXIT
            applied=0
            terraform apply -input=false -no-color "$PLANFILE" >"$log" 2>&1 || applied=$?
            cat "$log"
            checked=0
            tfmend ci --plan "$PLANFILE" --log "$log" || checked=$?
            if [ "$checked" -ne 0 ]; then
              tfmend commands --plan "$PLANFILE" --log "$log" --format atlantis 2>/dev/null
              exit "$checked"
            fi
            exit "$applied"
