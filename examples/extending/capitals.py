"""A scorer, which gives a row a value for each of its measures.

If it raises, or returns a value that is undeclared or out of range, the row fails as
`scorer_error`.
"""

from pooled import PooledCapitals

from judge.scorers.base import RowScorer
from judge.types import RATE, Measure, Score


class Capitals(RowScorer):
    measures = {"capitals": RATE, "characters": Measure(0)}  # the headline comes first
    aggregators = [PooledCapitals()]

    async def score(self, sample, caller):
        text = sample.output[-1] or " "
        return Score({"capitals": sum(map(str.isupper, text)) / len(text), "characters": len(text)})
