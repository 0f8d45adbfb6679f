pool: deploy # its agents have terraform and tfmend
variables:
  TF_INPUT: "0"
jobs:
  - job: plan
    steps:
      - bash: terraform -chdir=infra init && tfmend -chdir=infra plan -out=tfplan
      - bash: |
          [ "${#PLAN_KEY}" -ge 32 ] || { echo "Set the secret PLAN_KEY to 32 or more random characters."; exit 1; }
          openssl enc -aes-256-cbc -pbkdf2 -pass env:PLAN_KEY -in infra/tfplan -out infra/tfplan.enc
        displayName: Encrypt the plan, which holds secrets, since whoever can read the project can download an artifact
        env:
          PLAN_KEY: $(PLAN_KEY) # make one with: openssl rand -hex 32
      - publish: infra/tfplan.enc
        artifact: plan
  - job: apply # after a failure, choose "Rerun failed jobs", which keeps the plan
    dependsOn: plan
    cancelTimeoutInMinutes: 10
    steps:
      - task: DownloadPipelineArtifact@2
        inputs:
          artifactName: plan
          targetPath: $(Build.SourcesDirectory)/infra
      - bash: openssl enc -d -aes-256-cbc -pbkdf2 -pass env:PLAN_KEY -in infra/tfplan.enc -out infra/tfplan
        displayName: Decrypt the plan
        env:
          PLAN_KEY: $(PLAN_KEY)
      - bash: terraform -chdir=infra init && exec tfmend resume infra --plan infra/tfplan --auto-approve --retry 2
      - bash: tfmend ci infra --out tfmend-report
        condition: always()
      - task: PublishTestResults@2
        condition: always()
        inputs:
          testResultsFiles: tfmend-report/junit.xml
      - publish: tfmend-report
        artifact: tfmend-report-$(System.JobAttempt)
        condition: always()
