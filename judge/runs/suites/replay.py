"""Recomputes a suite from its folder alone: every run, and then the report."""

import asyncio
from pathlib import Path

from judge import jsontext
from judge.errors import some
from judge.runs.replay import replay
from judge.runs.suites.folder import PLAN, REPORT, read_plan, read_report, runs_in
from judge.runs.suites.gains import Compare
from judge.runs.suites.report import report


async def replay_suite(folder: Path, compare: Compare) -> list[str]:
    """The differences. A folder from before `plan.json` has only its runs recomputed."""
    differences = []
    for entry in runs_in(folder):
        found = (await replay(entry.folder)).differences
        differences += [f"{entry.folder}: {difference}" for difference in found]
    if (folder / PLAN).exists():
        again = await asyncio.to_thread(report, read_plan(folder), folder, compare)
        if jsontext.document(again) != (folder / REPORT).read_bytes().replace(b"\r\n", b"\n"):
            stored = read_report(folder)
            parts = [name for name in again | stored if again.get(name) != stored.get(name)]
            differences.append(f"{REPORT} differs in {some(parts) or 'its layout'}")
    return differences
