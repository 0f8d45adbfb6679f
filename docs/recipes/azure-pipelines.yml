pool: deploy # its agents have terraform and tfmend
variables:
  TF_INPUT: "0"
jobs:
  - job: plan
    steps:
      - bash: terraform -chdir=infra init && tfmend -chdir=infra plan -out=tfplan
      - publish: infra/tfplan # a plan holds secrets
        artifact: plan
  - job: apply # after a failure, choose "Rerun failed jobs", which keeps the plan
    dependsOn: plan
    cancelTimeoutInMinutes: 10
    steps:
      - task: DownloadPipelineArtifact@2
        inputs:
          artifactName: plan
          targetPath: $(Build.SourcesDirectory)/infra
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
