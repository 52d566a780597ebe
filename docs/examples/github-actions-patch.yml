# Patches the deployed stack in a weekly window, but only if a newer release is out and nothing but a roll would happen.
name: Patch the nodes
on:
  schedule:
    # Tuesdays at 02:00 UTC. Choose your own window.
    - cron: "0 2 * * 2"
  workflow_dispatch:
concurrency: deploy-app
permissions:
  id-token: write
jobs:
  patch:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # Set the repository variable CFN_ROLLOUT_SOURCE to the URL of your wheel, or to git+ and that of your clone.
      - name: Install
        env:
          SOURCE: ${{ vars.CFN_ROLLOUT_SOURCE }}
        run: pip install "cfn-rollout[sandbox] @ $SOURCE"
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.DEPLOY_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      # The deployed template, so that no edit which is still waiting in the repository goes out with the patch.
      - name: Plan
        run: |
          aws cloudformation get-template --stack-name app --template-stage Original --output json > deployed.json
          jq -r .TemplateBody deployed.json > template.yaml
          cfn-rollout plan template.yaml --stack app -p "Patch=$GITHUB_RUN_ID" --json > plan.json
      - name: Decide
        id: decide
        run: |
          jq -r .verdict plan.json
          jq -r '"is_due=\(
            .disturbs == ["roll"] and .compute_environments == {}
            and all(.job_definitions[]; .new_revision == false)
            and any(.nodegroups[]; .has_newer_release and .rolls > 0)
          )"' plan.json >> "$GITHUB_OUTPUT"
      # It only starts the deploy, since a roll can outlast this job's credentials.
      - name: Deploy
        if: steps.decide.outputs.is_due == 'true'
        run: |
          aws cloudformation describe-stacks --stack-name app --output json > stack.json
          jq --arg patch "$GITHUB_RUN_ID" '[.Stacks[0].Parameters[] | {ParameterKey} +
            if .ParameterKey == "Patch" then {ParameterValue: $patch} else {UsePreviousValue: true} end
          ]' stack.json > parameters.json
          aws cloudformation update-stack --stack-name app --template-body file://template.yaml \
            --parameters file://parameters.json --capabilities CAPABILITY_NAMED_IAM CAPABILITY_AUTO_EXPAND
