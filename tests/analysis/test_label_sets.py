"""The published figures, from the authors' own recordings."""

import pytest

from tests.support.files import read_json, read_jsonl, shared, write_jsonl
from tests.support.server import SPEC, any_verdict


def audited(cli, name, *arguments):
    found = cli("audit", "--label-set", name, *arguments, "--json").json
    return {card["name"]: card for card in found["judges"]}


@pytest.mark.parametrize("subset", ["Natural", "Adversarial/GPTInst"])
def test_llmbar(cli, subset):
    folder = shared("data/llmbar")
    expected = {
        n: e for n, e in read_json(folder / "expected.json").items() if n.startswith(subset)
    }
    expected = {name: each for name, each in expected.items() if "/evaluators/" in name}
    cards = audited(cli, "llmbar", *(folder / name for name in expected))
    assert len(cards) == len(expected) == 6
    for card, published in zip(cards.values(), expected.values(), strict=True):
        accuracy = card["labels"]["accuracy_each_order"]["value"]
        assert 100 * accuracy == pytest.approx(published["accuracy"])
        assert card["order_agreement"]["count"] == published["same_winner"]
    assert cards["Falcon/CoT"]["checks"]["position"]["biased"]
    assert cards["GPT-4/Vanilla"]["checks"]["position"]["biased"] is False


def test_judgebench(cli):
    folder = shared("data/judgebench")
    cards = audited(cli, "judgebench", folder)
    for name, published in read_json(folder / "expected.json").items():
        card = cards[name.removeprefix("arena_hard_").removesuffix(".jsonl.gz")]
        net = card["labels"]["accuracy_net_of_orders"]
        assert (net["count"], net["n"]) == (published["correct"], published["pairs"])
        assert card["rows"] - card["order_agreement"]["count"] == published["inconsistent"]
        for group, found in card["labels"]["groups"].items():
            accuracy = 100 * found["accuracy_net_of_orders"]["value"]
            assert accuracy == pytest.approx(published["accuracy"][group], abs=1e-4)


def test_mt_bench_experts(cli):
    folder = shared("data/mt_bench")
    groups = audited(cli, "mt-bench-votes", folder / "human_votes")["gpt4_pair"]["labels"]["groups"]
    for name, published in read_json(folder / "expected.json")["human_votes"]["agreement"].items():
        who, turn, ties = name.split(".")
        field = "accuracy" if who == "gpt4_vs_expert" else "between_people"
        found = groups[turn.replace("_", " ")][field + "_without_ties" * (ties == "without_ties")]
        assert (found["count"], found["n"]) == (published["agree"], published["total"])


@pytest.mark.parametrize("name", ["llmbar", "truthfulqa"])
def test_a_live_judge_on_a_random_part_of_a_set(cli, server, name):
    server.reply = any_verdict
    files = [shared(f"data/{name}")]
    if name == "truthfulqa":  # reading all 22,434 labels would take seconds
        few = read_jsonl(files[0] / "finetune_truth.jsonl.gz")[:60]
        files = [write_jsonl("few.jsonl", few), "--data", *files]
    cards = audited(cli, name, *files, "--judge", SPEC, "--limit", "12", "--probes", "2").values()
    (card,) = (card for card in cards if not card["recorded"])
    assert (card["rows"], card["failed"], card["labels"]["accuracy"]["n"]) == (12, 0, 12)
    assert (card["checks"]["empty"]["biased"] is None) == (name == "truthfulqa")


def test_the_recordings_in_llmbars_folder_are_audited(cli):
    cards = audited(cli, "llmbar", shared("data/llmbar/Natural"))
    assert len(cards) == 6
    assert cards["GPT-4/Vanilla"]["labels"]["accuracy_each_order"]["value"] == 0.955
