import numpy as np

from judge.stats.differences import climbs
from judge.types import RATE


def test_boosting_fools_a_plain_holdout_and_not_the_ladder():
    """Guess at random 400 times, then submit the majority of the guesses that seemed good."""
    random, plain, ladder = np.random.default_rng(0), [], []
    for _ in range(10):
        right = (random.random((400, 1000)) < 0.5) * 1.0
        plain.append(np.mean(right[right.mean(axis=1) > 0.5].mean(axis=0) > 0.5))
        steps = [right[0]]
        for guess in right[1:]:
            steps += [guess] * climbs(guess, steps[-1], RATE)
        votes = np.mean(steps, axis=0)
        boosted = np.where(votes == 0.5, steps[-1], votes > 0.5)
        ladder.append((boosted if climbs(boosted, steps[-1], RATE) else steps[-1]).mean())
    print(f"\nshown for a true 50%: plain {np.mean(plain):.1%}, Ladder {np.mean(ladder):.1%}")
    assert np.mean(plain) > 0.62 and np.mean(ladder) < 0.55
