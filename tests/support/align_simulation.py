"""How often `judge align` claims a gain, with drawn scores in place of a judge's.

python -m tests.support.align_simulation [TRIALS]
"""

import asyncio
import sys

import numpy as np

from judge.analysis.align.agreement import Scale, compare
from judge.analysis.align.dataset import LabelledRow, split
from judge.analysis.align.search import METHODS, Search
from judge.rubrics.loading import load_rubric
from judge.types import Sample

ROWS = 100
# The rubric, and a row's label from its quality and from noise. Only the last uses the quality.
WORLDS = {
    "half of the labels pass": ("correctness", lambda quality, noise: noise < 0.5),
    "most labels pass": ("correctness", lambda quality, noise: noise < 0.8),
    "ratings": ("quality", lambda quality, noise: 4 + int(7 * noise)),
    "a real bias": ("correctness", lambda quality, noise: quality > 0.3),
}


class DrawnJudge:
    """It is harsh, so on labels that are noise a mapping does cut its errors.

    Examples and guidelines each give it other scores, which are no better.
    """

    guessing = False

    def __init__(self, qualities, random):
        self.reasons, self._qualities, self._random = {}, qualities, random

    async def scores(self, rubric, rows):
        qualities = self._qualities[[int(row.sample.id) for row in rows]]
        if rubric.examples or rubric.guidelines:
            qualities = (qualities + self._random.random(len(rows))) / 2
        low, high = rubric.verdict.bounds
        return np.array([rubric.rescale(low + (high - low) * float(q) ** 3) for q in qualities])

    async def draft(self, prompt):
        return "A guideline."


async def is_claimed(rubric, label_of, random):
    qualities, noise = random.random((2, ROWS))
    rows = [
        LabelledRow(Sample(id=str(n), input=["q"], output=[str(n)]), [float(label_of(*drawn))])
        for n, drawn in enumerate(zip(qualities, noise, strict=True))
    ]
    (learning, held_out), scale = split(rows, 0.4, set()), Scale.of(rubric, rows)
    judge = DrawnJudge(qualities, random)
    fitted, _ = await Search(rubric, learning, scale, judge).best(METHODS)
    before, after = [await judge.scores(each, held_out) for each in (rubric, fitted)]
    return compare(scale, held_out, before, after)["improved"]


def claimed_share(world, trials):
    name, label_of = WORLDS[world]
    rubric, random = load_rubric(name), np.random.default_rng(0)
    return np.mean([asyncio.run(is_claimed(rubric, label_of, random)) for _ in range(trials)])


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    for each in WORLDS:
        print(
            f"{each}: a gain is claimed in {claimed_share(each, count):.1%} of {count}", flush=True
        )
