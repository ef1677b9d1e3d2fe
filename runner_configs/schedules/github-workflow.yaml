# Copy to .github/workflows/ in a repository that holds nightly.yaml, and a requirements.txt that
# installs highbeam. The history must outlive the job: put `output` in a bucket, or use a
# self-hosted runner and a folder outside the checkout.
name: Nightly evaluations

on:
  schedule:
    - cron: "17 5 * * *"  # UTC, and off the hour, when GitHub delays or drops scheduled jobs.
  workflow_dispatch:
    inputs:
      date:
        description: A night to backfill, as YYYY-MM-DD. Leave it empty for today.
        type: string

permissions:
  contents: read

jobs:
  nightly:
    runs-on: ubuntu-latest
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - run: pip install --requirement requirements.txt
      # Sign in to the bucket here, with your cloud's action.
      - name: Score, compare and gate
        shell: bash  # Sets pipefail, so that tee does not hide the exit status.
        env:
          NIGHT: ${{ inputs.date }}
        run: highbeam nightly nightly.yaml ${NIGHT:+--date "$NIGHT"} | tee summary.txt
      - name: Show the outcome
        if: ${{ !cancelled() && hashFiles('summary.txt') != '' }}
        run: sed 's/^/    /' summary.txt >> "$GITHUB_STEP_SUMMARY"
