"""Devices and precisions. The GPU tests skip where there is none."""

import pytest

from tests.support.files import read_json, read_jsonl, rows, write_jsonl
from tests.support.tiny_models import ask, rating, request, small_folder, tiny_folder

pytestmark = pytest.mark.model


def load(folder, dtype, device):
    from judge.backends.hf.loader import load_model

    return load_model(folder, "chat", dtype, device)


def need_device(device):
    from judge.backends.hf.devices import resolve
    from judge.errors import UsageError

    try:
        resolve(device)
    except UsageError:
        pytest.skip(f"needs the device {device}")


def shares(model):
    replies = ask(model, *(rating(f"From 1 to 10: {text}") for text in ("ice is hot", "2+2=4")))
    return [p / sum(r.probabilities.values()) for r in replies for p in r.probabilities.values()]


@pytest.mark.parametrize(
    ("device", "dtype", "tolerance"),
    [
        ("cuda", "float32", 1e-3),
        ("cuda", "bfloat16", 0.08),
        ("cuda:1", "float32", 1e-3),
        ("split", "float32", 1e-3),
        ("mps", "float32", 1e-3),
    ],
)
def test_a_gpu_agrees_with_the_cpu(device, dtype, tolerance):
    need_device(device)
    model = load(small_folder(), dtype, device)
    expected = shares(load(small_folder(), "float32", "cpu"))
    assert shares(model) == pytest.approx(expected, abs=tolerance)
    asked = request(kind="completion", prompt="One, two, three,", params={"max_tokens": 1})
    assert ask(model, asked)[0].text == " four"


def test_int8_is_near_float32_and_not_equal_to_it():
    from pathlib import Path

    folder = Path(tiny_folder("m", hidden_size=64, initializer_range=0.05))
    exact, rounded = (shares(load(folder, dtype, "cpu")) for dtype in ("float32", "int8"))
    assert rounded == pytest.approx(exact, rel=0.05)
    assert rounded != pytest.approx(exact, rel=1e-4)


def test_int8_reads_the_same_weights_from_shards():
    from pathlib import Path

    whole = Path(tiny_folder("m", hidden_size=64, initializer_range=0.05))
    model = load(whole, "float32", "cpu")
    model.network.save_pretrained("shards", max_shard_size="50KB")
    model.tokenizer.save_pretrained("shards")
    assert Path("shards/model.safetensors.index.json").is_file()
    assert shares(load(Path("shards"), "int8", "cpu")) == shares(load(whole, "int8", "cpu"))


def test_precision_is_in_the_key_and_the_device_is_not(cli):
    write_jsonl("p.jsonl", rows(40))
    command = "score", "p.jsonl", "--judge", f"hf:{tiny_folder('m')}", "--json"
    copies = cli(*command, "--device", "cpu,cpu", "--out", "two").json
    assert copies["scored"] == copies["usage"]["calls_made"] == 40
    assert cli(*command, "--device", "cuda:7", "--offline").json["usage"]["calls_cached"] == 40
    cli(*command, "--device", "cpu", "--cache", "other", "--out", "one")
    one, two = (
        [r["scores"]["score"] for r in read_jsonl(f"{n}/results.jsonl")] for n in ("one", "two")
    )
    assert one == pytest.approx(two, abs=1e-2)
    small = cli(*command, "--param", "dtype=int8", "--limit", 1, "--out", "small").json
    assert small["usage"]["calls_made"] == 1
    assert read_json("small/manifest.json")["protocol"]["judge"]["identity"]["dtype"] == "int8"


def test_a_device_that_is_not_there_is_bad_usage(cli):
    write_jsonl("p.jsonl", rows(1))
    command = "score", "p.jsonl", "--judge", f"hf:{tiny_folder('m')}", "--device", "cpu,cuda:99"
    assert "Choose from auto, cpu" in cli(*command, status=2).err


def test_code_in_a_model_s_folder_is_never_run(cli, tmp_path):
    folder = tmp_path / "m"
    folder.mkdir()
    (folder / "config.json").write_text('{"auto_map": {"AutoConfig": "own.Config"}}')
    (folder / "own.py").write_text("open('ran', 'w').close()")
    write_jsonl("p.jsonl", rows(1))
    assert "never runs" in cli("score", "p.jsonl", "--judge", "hf:m", status=2).err
    assert not (tmp_path / "ran").exists()
