"""Versions of built-in rubrics, the judges that get them, and rubrics that rescale a score."""

from pathlib import Path

import pytest

from judge.errors import InputError
from judge.rubrics.loading import is_built_in, load_rubric, rubric_from
from judge.rubrics.presets import VERSIONS, version_for
from tests.support.files import SMALL_MODEL, read_json, write_jsonl

NLI = "hf:cross-encoder/nli-deberta-v3-small@fa2804872c3b4bd748f38c0185cc85775361e735"
ROW = {"id": 1, "input": "2 + 2?", "reference": "4", "output": "Four."}


def test_only_a_name_without_a_version_follows_the_judge():
    first, nli = load_rubric("faithfulness").to_json(), load_rubric("nli/faithfulness").to_json()
    assert first != nli == version_for("local-nli", load_rubric("faithfulness")).to_json()
    assert version_for("local-nli", load_rubric("faithfulness@1")).to_json() == first
    assert version_for("local", load_rubric("faithfulness")).to_json() == first
    own = load_rubric("faithfulness").model_copy(update={"guidelines": "Be kind."})
    assert version_for("local-nli", own) is own
    assert all(is_built_in(load_rubric(new)) for each in VERSIONS.values() for new in each.values())


def test_every_version_hits_a_hosted_judge_s_cache_and_the_first_is_the_same_run(cli, server):
    write_jsonl("p.jsonl", [ROW])
    Path("checks.toml").write_text('[checks.right]\nrubric = "correctness@1"')
    runs = [
        cli("score", "p.jsonl", "--rubric", name, "--json").json["fingerprint"]
        for name in ("correctness", "correctness@1", "correctness@2")
    ]
    cli("score", "p.jsonl", "--checks", "checks.toml")
    assert len(server.calls) == 1 and runs[0] == runs[1] != runs[2]
    assert "correctness@2" in cli("score", "p.jsonl", "--rubric", "correctness@3", status=2).err


def test_a_mapping_is_flat_beyond_its_ends():
    document = load_rubric("quality").to_json() | {"mapping": [[3, 1], [5, 2], [9, 10]]}
    rescale = rubric_from(document, "r").rescale
    assert [rescale(score) for score in (1, 3, 4, 7, 9, 10)] == [1, 1, 1.5, 6, 10, 10]


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("quality", {"pass_mark": 11}, "from 1 to 10"),
        ("quality", {"mapping": [[2, 5], [3, 4]]}, "not fall"),
        ("quality", {"pass_mark": 5, "mapping": [[2, 5]]}, "not both"),
        ("pairwise", {"pass_mark": 0.5}, "only a single rubric"),
        ("pairwise", {"examples": [{"output": "a", "verdict": "A"}]}, "output_b"),
        ("nli/faithfulness", {"guidelines": "Be kind."}, "a pair of texts"),
    ],
)
def test_a_part_that_does_not_fit_is_refused(name, keys, message):
    with pytest.raises(InputError, match=message):
        rubric_from(load_rubric(name).to_json() | keys, "r")


def test_a_stored_aligned_rubric_still_opens():
    rubric = load_rubric(Path(__file__).parents[1] / "fixtures/aligned-rubric.toml")
    assert (rubric.rescale(6), rubric.rescale(7), rubric.examples[0].note) == (0, 1, "No date.")
    assert rubric.aligned.rows == ("0123456789abcdef",)


@pytest.mark.model
def test_a_classifier_of_entailment_judges_each_claim(cli):
    row = {"input": "Hours?", "context": "The shop opens at nine and closes at five."}
    write_jsonl("p.jsonl", [row | {"output": "The shop opens at nine. The shop never closes."}])
    cli("score", "p.jsonl", "--rubric", "nli/faithfulness", "--judge", NLI, "--out", "run")
    assert read_json("run/results.jsonl")["detail"] == {"unsupported": ["The shop never closes."]}


@pytest.mark.model
def test_a_local_judge_of_steps_says_that_it_is_at_chance(cli, server):
    chains = Path(__file__).parents[2] / "examples/chains.jsonl"
    command = ("score", chains, "--bench", "steps", "--dry-run")
    assert "beat chance at verifying steps" in cli(*command, "--judge", SMALL_MODEL).out
    assert "chance" not in cli(*command).out


@pytest.mark.model
def test_so_does_a_rubric_at_chance_that_is_named_by_itself(cli):
    command = ("score", write_jsonl("p.jsonl", [ROW]), "--judge", SMALL_MODEL, "--dry-run")
    assert "beat chance at finding" in cli(*command, "--rubric", "safety/violation").out
    assert "chance" not in cli(*command, "--rubric", "safety/refusal").out


@pytest.mark.parametrize("name", VERSIONS["local-3b"])
def test_the_3b_judge_s_versions_differ_only_in_what_a_local_judge_is_asked(name):
    first, its = load_rubric(name), version_for("local-3b", load_rubric(name))
    differing = {key for key, value in its.to_json().items() if first.to_json().get(key) != value}
    assert differing == {"description", "direct", "version"}
