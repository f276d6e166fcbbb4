"""Scoring without a run folder: lists, rewards, no cache, and one Judge across event loops."""

import asyncio
import pickle
import re
from pathlib import Path

import pytest

from judge import BlockingJudge, Judge, Reward, UsageError, replay
from tests.support.files import rows


@pytest.fixture(autouse=True)
def by_the_number_in_the_answer(server):
    def reply(call):
        number = re.search(r"answer (\d+)", call.prompt)[1]
        return f"Rating: [[{number}]]" if int(number) else "Hm."

    server.reply = reply


def test_scores_are_in_order_with_none_for_a_failure_and_nothing_is_written(tmp_path):
    with BlockingJudge(cache=False) as judge:
        assert judge.scores(rows(4)) == [None, 1, 2, 3]
        assert judge.scores([]) == []
        checks = {"good": {"rubric": "quality", "at_least": 2}, "three": {"contains": "3"}}
        assert judge.scores(rows(4), checks=checks) == [None, 0, 0, 1]
        assert judge.scores(rows(4), checks=checks, metric="three") == [0, 0, 0, 1]
        with pytest.raises(UsageError, match="unknown metric"):
            judge.scores(rows(1), metric="tone")
        with pytest.raises(TypeError, match="'limit'"):  # the values would not line up
            judge.scores(rows(4), limit=2)
    assert not list(tmp_path.iterdir())


async def test_without_a_cache_each_call_is_made_and_a_run_still_replays(server):
    async with Judge(cache=False) as judge:
        for _ in range(2):
            await judge.rate(input="q", output="answer 7")
        run = await judge.score([{"input": "q", "output": "answer 7"}])
    assert len(server.calls) == 3
    assert (await replay(run)).identical and not Path("user-cache").exists()


@pytest.mark.filterwarnings("error")
def test_one_judge_works_across_event_loops(server):
    judge = Judge()
    scores = [asyncio.run(judge.rate(input="q", output=f"answer {n}")).score for n in (1, 2, 3, 1)]
    assert asyncio.run(judge.scores(rows(5))) == [None, 1, 2, 3, 4]
    asyncio.run(judge.aclose())
    assert scores == [1, 2, 3, 1]


def test_a_reward_has_trls_signature_and_can_be_pickled(server):
    reward = Reward(rubric="quality", fields={"reference": "solution"}, name="quality")
    columns = {"id": [7, 7], "answer": ["x", "y"], "solution": ["the key", "the key"]}
    trainer = {"completion_ids": [[1], [2]], "trainer_state": object()}
    values = reward(prompts=["q", "q"], completions=["answer 4", "answer 0"], **columns, **trainer)
    assert values == [4, None] and "the key" in server.calls[0].prompt
    copy = pickle.loads(pickle.dumps(reward))
    asked, said = {"role": "user", "content": "q"}, {"role": "assistant", "content": "answer 9"}
    assert copy(prompts=[[asked]], completions=[[said]], solution=["the key"]) == [9]
    assert copy.__name__ == "quality"
    reward.close()
    copy.close()
