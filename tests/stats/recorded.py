"""Real judges' recorded scores, as arrays to draw from."""

from functools import cache

import numpy as np
from scipy.optimize import brentq

from tests.support.files import read_json, read_jsonl, shared


@cache
def alpaca_eval_models():
    """Models by questions: the chance to beat the baseline, and lengths. Then the baseline's."""
    rows = read_jsonl(shared("data/alpaca_eval_models/preferences.jsonl.gz"))
    wins, chars = (np.array([row[name] for row in rows], dtype=float) for name in ("win", "chars"))
    # Two models repeat another's rows, and ten preferences were not recorded.
    wins, kept = np.unique(np.nan_to_num(wins), axis=0, return_index=True)
    baseline = read_json(shared("data/alpaca_eval_models/expected.json"))["baseline_chars"]
    return wins, np.nan_to_num(chars[kept]), np.array(baseline, dtype=float)


def relative_lengths(own, other):
    return (own - other) / (own + other + 1)


def three_judges(mean, cheap="mistral-7b-instruct", *, longer=False):
    """Draws pairs so weighted that GPT-4 Turbo gives the new model this win rate.

    With `longer`, the new model's answer is always the longer one, which the cheap judges favour.
    A draw gives the strong judge's scores, the cheap one's, and the relative lengths.
    """
    pairs = read_jsonl(shared("data/three_judges/pairs.jsonl"))
    first = np.array(
        [
            [p["p_first"]["gpt-4-turbo"], p["p_first"][cheap], relative_lengths(*p["lengths"])]
            for p in pairs
        ]
    )
    rows = np.vstack([first, [1, 1, 0] - first])
    rows = rows[rows[:, 2] > 0] if longer else rows

    def weights(tilt):
        return np.exp(tilt * rows[:, 0]) / np.exp(tilt * rows[:, 0]).sum()

    chances = weights(brentq(lambda tilt: weights(tilt) @ rows[:, 0] - mean, -9, 9))
    return lambda random, count: rows[random.choice(len(rows), count, p=chances)].T
