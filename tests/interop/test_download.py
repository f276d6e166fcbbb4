import csv
import hashlib
import io
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from judge.benchmarks.alpaca_eval_constants import find_constants
from judge.benchmarks.common.data_files import BenchmarkFiles
from judge.benchmarks.datasets import DATASETS, data_folder
from judge.interop import download
from tests.support.files import read_bytes, shared, write_jsonl
from tests.support.judged import data

NAMES = ["mt-bench", "vicuna", "alpaca-eval", "alpaca-eval-2", "arena-hard", "truthfulqa"]


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        self.server.requests += 1


@pytest.fixture
def mirror(tmp_path):
    """The real files, found by their checksums, at the addresses that the table gives."""
    copies = {}
    for sources in shared("data").glob("*/SOURCES.tsv"):
        for row in csv.reader(sources.read_text().splitlines(), delimiter="\t"):
            copies[row[3], row[4]] = sources.parent / row[0]
    for file in (file for name in NAMES for file in DATASETS[name].files):
        target = tmp_path / "mirror" / file.commit / file.path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(read_bytes(copies[file.path, file.sha256]))
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=tmp_path / "mirror"))
    server.requests, server.url = 0, f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_files_are_fetched_once_and_again_if_changed(cli, mirror):
    assert not cli("data", "list", "--json").json["mt-bench"]["downloaded"]
    cli("data", "get", *NAMES, "--mirror", mirror.url)
    listed, fetched = cli("data", "list", "--json").json, mirror.requests
    assert all(listed[name]["downloaded"] for name in NAMES)
    (data_folder("mt-bench") / "question.jsonl").write_text("edited")
    cli("data", "get", *NAMES, "--mirror", mirror.url)
    assert mirror.requests == fetched + 1


def test_downloaded_data_and_prompts_need_no_flags(cli, mirror):
    cli("data", "get", "mt-bench", "--mirror", mirror.url)
    cli("cache", "import", data("mt_bench", "model_judgment/gpt-4_single.jsonl.gz"))
    answers = data("mt_bench", "model_answer/mamba_0_5_dpo_ep3.jsonl.gz")
    command = ["score", answers, "--bench", "mt-bench", "--judge", "openai:gpt-4", "--offline"]
    assert "\nofficial protocol\n" in cli(*command).out
    assert "built-in prompts" in cli(*command, "--prompts", "builtin", "--limit", 1, status=3).out


def test_a_file_with_another_checksum_is_not_kept(cli, mirror, tmp_path):
    next((tmp_path / "mirror").rglob("mt_bench/question.jsonl")).write_text("tampered")
    assert "SHA-256" in cli("data", "get", "mt-bench", "--mirror", mirror.url, status=3).err
    assert list(data_folder("mt-bench").iterdir()) == []


def test_with_no_server_the_error_says_which_files_to_put_where(cli, mirror):
    mirror.shutdown()
    mirror.server_close()
    error = cli("data", "get", "vicuna", "--mirror", mirror.url, status=3).err
    for file in DATASETS["vicuna"].files:
        assert f"{file.commit}/{file.path}" in error
        assert str(data_folder("vicuna") / file.name) in error


def test_an_unknown_name(cli):
    assert "Did you mean 'mt-bench'" in cli("data", "get", "mtbench", status=2).err


def test_the_length_constants_come_from_the_hub_and_join_their_benchmarks_data(
    cli, mirror, monkeypatch, tmp_path
):
    made_up = b"preference,index,std_delta_len,instruction_difficulty\n0.9,0,-2,0.5\n"
    real = DATASETS["alpaca-eval-2-lc"]
    file = real.files[0]._replace(sha256=hashlib.sha256(made_up).hexdigest())
    monkeypatch.setitem(DATASETS, "alpaca-eval-2-lc", real._replace(files=(file,)))
    monkeypatch.setattr(download, "_HUB", mirror.url)
    served = tmp_path / "mirror/tatsu-lab/alpaca_eval/resolve" / file.commit[-40:]
    served.mkdir(parents=True)
    (served / "df_gamed.csv").write_bytes(made_up)
    cli("data", "get", "alpaca-eval-2", "--mirror", mirror.url)
    cli("data", "get", "alpaca-eval-2-lc")
    files = BenchmarkFiles("alpaca-eval-2", None, ("results/*/model_outputs.json",))
    assert find_constants(files) == ([0.5], [[-2, 0.5, 0.9]])


def test_a_suites_name_fetches_what_it_can_and_lists_the_rest(cli, mirror):
    error = cli("data", "get", "alignment", "--mirror", mirror.url, status=3).err
    assert "tydiqa-goldp-v1.1-dev.json" in error and "cot-prompts/navigate.txt" in error
    listed = cli("data", "list", "--json").json
    assert all(listed[name]["downloaded"] for name in ("vicuna", "mt-bench", "truthfulqa"))
    assert "needs an account" in cli("data", "get", "hle", status=3).err
    assert "your own rows" in cli("data", "get", "toxicity", status=2).err


def serve(monkeypatch, tmp_path, name, content):
    """Made-up content in place of a data set's one file."""
    file = DATASETS[name].files[0]._replace(sha256=hashlib.sha256(content).hexdigest())
    monkeypatch.setitem(DATASETS, name, DATASETS[name]._replace(files=(file,)))
    served = tmp_path / "mirror" / file.commit / file.path
    served.parent.mkdir(parents=True, exist_ok=True)
    served.write_bytes(content)


def test_only_the_tables_of_an_archive_are_unpacked(cli, mirror, monkeypatch, tmp_path):
    row, archive = b"Two and two?,3,4,5,6,B\n", io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name in ("data/test/sums_test.csv", "data/test/../../../out.csv", "data/README"):
            member = tarfile.TarInfo(name)
            member.size = len(row)
            tar.addfile(member, io.BytesIO(row))
        link = tarfile.TarInfo("data/dev/link_dev.csv")
        link.type, link.linkname = tarfile.SYMTYPE, "../README"
        tar.addfile(link)
    serve(monkeypatch, tmp_path, "mmlu", archive.getvalue())
    answers = write_jsonl("answers.jsonl", [{"id": "sums/0", "output": "B"}])
    assert "judge data get mmlu" in cli("score", answers, "--bench", "mmlu", status=2).err
    cli("data", "get", "mmlu", "--mirror", mirror.url)
    kept = [p.name for p in data_folder("mmlu").parent.rglob("*") if not p.is_dir()]
    assert sorted(kept) == ["data.tar", "sums_test.csv"]
    assert cli("score", answers, "--bench", "mmlu", "--json").json["counts"]["correct"] == 1


def test_downloaded_parquet_is_read_with_no_flag(cli, mirror, server, monkeypatch, tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    task = {"session_id": "s", "checklist": ["Kind?"], "primary_tag": "Math"}
    task["conversation_input"] = [{"role": "user", "content": "Hi", "toxic": False}]
    parquet.write_table(arrow.Table.from_pylist([task]), "tasks.parquet")
    serve(monkeypatch, tmp_path, "wildbench", (tmp_path / "tasks.parquet").read_bytes())
    cli("data", "get", "wildbench-reward", "--mirror", mirror.url)
    cli("generate", "--bench", "wildbench", "--model", "openai:m@1", "--out", "answers.jsonl")
    got = cli("score", "answers.jsonl", "--bench", "wildbench", "--json").json
    assert got["scored"] == 1 and not any("questions" in each for each in got["differences"])
