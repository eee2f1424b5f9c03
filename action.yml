name: agentops-eval
description: Runs your agent's evals, compares a pull request with its base branch, and fails the job on a regression.

inputs:
  suite:
    description: The suite to run.
    default: evals/default.yaml
  repeat:
    description: Samples per case, a number or `auto`. Empty leaves it to the suite.
    default: auto
  args:
    description: More flags for the run, as in a shell.
    default: ""
  working-directory:
    description: The folder to run in.
    default: .
  name:
    description: Keeps apart the baselines, comments and artifacts of jobs that run the same suite.
    default: ""
  baseline:
    description: A results file to compare a pull request with, in place of the base branch's cached run.
    default: ""
  require-baseline:
    description: With `false`, a pull request that finds no baseline is held to the gate alone.
    default: "true"
  comment:
    description: Keep one comment on the pull request up to date.
    default: "true"
  upload-report:
    description: Upload the HTML report as an artifact. It holds conversations.
    default: "false"
  install-only:
    description: Only put the command on PATH, for the job's own steps to run.
    default: "false"
  package:
    description: What pip installs, such as a wheel's URL. By default this action's own source is built.
    default: ""

outputs:
  exit-code:
    description: 0 passed, 1 failed, 2 bad input or no baseline, 3 no verdict.
    value: ${{ steps.gate.outputs.exit-code }}

runs:
  using: composite
  steps:
    - id: plan
      shell: bash
      run: python3 "$GITHUB_ACTION_PATH/action/steps.py" plan
      env:
        INPUTS: ${{ toJSON(inputs) }}

    - id: tool
      uses: actions/cache/restore@v6
      with:
        path: ${{ steps.plan.outputs.tool-folder }}
        key: ${{ steps.plan.outputs.tool-key }}
    - if: ${{ steps.tool.outputs.cache-hit != 'true' }}
      shell: bash
      run: python3 "$GITHUB_ACTION_PATH/action/steps.py" install
      env:
        INPUTS: ${{ toJSON(inputs) }}
    # Saved at once, since a cache that is saved at the end of a job is lost when the gate fails.
    - if: ${{ steps.tool.outputs.cache-hit != 'true' }}
      uses: actions/cache/save@v6
      with:
        path: ${{ steps.plan.outputs.tool-folder }}
        key: ${{ steps.plan.outputs.tool-key }}

    - if: ${{ steps.plan.outputs.base-commit-key != '' }}
      uses: actions/cache/restore@v6
      with:
        path: ${{ steps.plan.outputs.baseline-file }}
        key: ${{ steps.plan.outputs.base-commit-key }}
        restore-keys: |
          ${{ steps.plan.outputs.base-commit-key }}
          ${{ steps.plan.outputs.base-branch-key }}

    - id: gate
      shell: bash
      run: python3 "$GITHUB_ACTION_PATH/action/steps.py" gate
      env:
        INPUTS: ${{ toJSON(inputs) }}

    - if: ${{ steps.gate.outputs.new-baseline-key != '' }}
      uses: actions/cache/save@v6
      with:
        path: ${{ steps.plan.outputs.baseline-file }}
        key: ${{ steps.gate.outputs.new-baseline-key }}

    - id: upload
      if: ${{ !cancelled() && steps.gate.outputs.report-file != '' }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ steps.gate.outputs.report-name }}
        path: ${{ steps.gate.outputs.report-file }}
        overwrite: true

    # Only this step has the token. The agent runs in another.
    - if: ${{ !cancelled() && inputs.comment == 'true' }}
      shell: bash
      run: python3 "$GITHUB_ACTION_PATH/action/steps.py" comment
      env:
        INPUTS: ${{ toJSON(inputs) }}
        GITHUB_TOKEN: ${{ github.token }}
        REPORT_URL: ${{ steps.upload.outputs.artifact-url }}
