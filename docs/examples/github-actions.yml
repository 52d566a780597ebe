# Judges a pull request's template and parameters as a deploy over those of its base branch. It needs no AWS account.
name: Check the deploy
on: pull_request
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # Set the repository variable CFN_ROLLOUT_SOURCE to the URL of your wheel, or to git+ and that of your clone.
      - name: Install
        env:
          SOURCE: ${{ vars.CFN_ROLLOUT_SOURCE }}
        run: pip install "cfn-rollout[lint] @ $SOURCE"
      - name: Check
        run: >-
          cfn-rollout check template.yaml --parameters production.json
          --previous base/template.yaml --previous-parameters base/production.json
