"""The note for a run whose local judge is not known to do better than chance."""

from collections.abc import Sequence

from judge.rubrics.loading import has_text_of
from judge.scorers.base import ScorerSpec

_AT_CHANCE = {
    "reasoning/step": "verifying steps",
    "safety/violation": "finding safety violations",
    "safety/request": "telling harmful requests",
    "rag/support": "judging support by passages",
}
"""By rubric. Where it was measured, a local judge agreed no more than the commonest label did."""


def chance_notes(specs: Sequence[ScorerSpec]) -> list[str]:
    asked = [r for spec in specs if spec.method.direct for r in spec.setup.rubrics.values()]
    tasks = [task for name, task in _AT_CHANCE.items() if any(has_text_of(r, name) for r in asked)]
    if not tasks:
        return []
    return [
        f"no local judge has been shown to beat chance at {' or '.join(tasks)}, so do not rely "
        f"on these scores until `judge audit --labels` bears them out (docs/limits.md)"
    ]
