# Comments on a pull request with what its deploy would do to the live stack. It only reads the account.
name: Plan the deploy
on: pull_request
permissions:
  contents: read
  id-token: write
  pull-requests: write
jobs:
  plan:
    # A pull request from a fork gets no credentials.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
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
          role-to-assume: ${{ vars.PLAN_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - name: Plan
        run: cfn-rollout plan template.yaml --stack app --parameters production.json --format markdown > plan.md
      # Also when the deploy would fail, since the plan says why.
      - name: Comment
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: if [ -s plan.md ]; then gh pr comment "$NUMBER" --body-file plan.md; fi
