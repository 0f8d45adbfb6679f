name: audit
on:
  schedule:
    - cron: "17 5 * * 1"
permissions:
  contents: read
jobs:
  audit:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # git shows when each rule was added
      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_wrapper: false
      # Sign in here, with a role that may list and read the state's versions.
      - run: terraform -chdir=infra init -input=false
      - uses: OWNER/tfmend@REF
        with:
          mode: audit
          extra: s3
          working-directory: infra
          taint: false
