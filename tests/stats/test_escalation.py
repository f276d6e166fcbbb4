import numpy as np

from judge.runs.options.cascade import DEFAULT_AGREEMENT
from judge.stats.cascade_threshold import RISK, choose_threshold, confidence, side
from tests.stats.trials import share, slack
from tests.support.files import read_jsonl, shared


def test_the_stated_agreement_is_met_nine_times_in_ten():
    def trial(random):
        sure = random.uniform(0.5, 1, 200)
        strong = (random.random(200) < sure) * 1.0
        threshold = choose_threshold(sure, strong, 0.9).confidence
        return (1 - threshold) ** 2 > 0.1  # the share that is kept and wrong, integrated

    assert share("cascades that miss their agreement", trial) <= RISK + slack(RISK)


def test_a_cascade_of_real_judges_keeps_up_with_the_strong_one():
    pairs = read_jsonl(shared("data/three_judges/pairs.jsonl"))
    people = np.array([1 if pair["human"] == 1 else -1 for pair in pairs])
    strong = np.array([pair["p_first"]["gpt-4-turbo"] for pair in pairs])
    for name in ("mistral-7b-instruct", "gpt-3.5-turbo"):
        cheap = np.array([pair["p_first"][name] for pair in pairs])
        for agreement in (0.9, 0.95):
            random, found = np.random.default_rng(0), []
            for _ in range(500):
                seen, new = np.split(random.permutation(500), 2)
                threshold = choose_threshold(cheap[seen], strong[seen], agreement).confidence
                escalated = confidence(cheap[new]) < threshold
                verdicts = side(np.where(escalated, strong[new], cheap[new]))
                agreed = [verdicts == people[new], side(strong[new]) == people[new]]
                found.append(np.mean([*agreed, verdicts == side(strong[new]), escalated], axis=1))
            ours, theirs, with_strong, escalated = np.mean(found, axis=0)
            print(
                f"\n{name} at {agreement:.0%}: with people {ours:.1%} (strong {theirs:.1%}), "
                f"with the strong judge {with_strong:.1%}, escalated {escalated:.1%}"
            )
            assert with_strong >= agreement and ours >= theirs - 0.01
            assert escalated <= 0.35 or agreement > DEFAULT_AGREEMENT
