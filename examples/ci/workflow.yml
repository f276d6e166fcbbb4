# For .github/workflows/ in your project. It needs no secret, so it also runs for forks.
name: answers
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    env:
      SCORE: questions.jsonl --app bot:answer --checks checks.toml --cache calls.jsonl --offline
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # judge is installed from a checkout of it: here, one kept in vendor/.
      - run: pip install ./vendor/judge pytest
      - run: pytest

      # A whole file of questions can be gated too, from a bundle that `--cache` recorded.
      - run: judge score $SCORE --out pr
      - if: github.base_ref
        name: Compare with the base branch, which replays its own recording
        run: |
          git fetch --depth 1 origin "$GITHUB_BASE_REF"
          git worktree add ../base FETCH_HEAD
          # Only the comparison decides here, even if the base branch misses its own gate.
          (cd ../base && judge score $SCORE --out "$GITHUB_WORKSPACE/base") || test $? = 1
          judge compare pr base --not-worse 5%
      - if: always() && hashFiles('pr/summary.json') != ''
        run: |
          runs=$(ls -d pr base --sort=none 2>/dev/null || true)
          judge report $runs --format markdown >> "$GITHUB_STEP_SUMMARY"
          judge report $runs --out report.html
          judge export pr --out junit.xml
      - if: always() && hashFiles('report.html') != ''
        uses: actions/upload-artifact@v4
        with:
          name: judge-report
          path: |
            report.html
            junit.xml
