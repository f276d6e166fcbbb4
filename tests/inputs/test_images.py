"""Images: where they may come from, and how they reach the judge, the cache and the run."""

import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from judge import BlockingJudge
from judge.backends.anthropic.wire import to_body
from judge.messages import Image
from judge.runs.run import Run
from judge.types import Message, Request
from tests.support.files import ROOT, read_bytes, write_jsonl
from tests.support.pictures import data_url, picture, showing


def asking(*sources):
    Path("data").mkdir(exist_ok=True)
    rows = [{"input": showing(source), "output": "A circle."} for source in sources]
    return write_jsonl("data/rows.jsonl", rows)


def urls_in(call):
    parts = call.body["messages"][-1]["content"]
    return [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]


def test_an_image_is_keyed_by_its_bytes_and_stored_once(cli, server):
    red, blue = picture("red"), picture("blue")
    rows = asking(data_url(red), "red.png", "blue.png")
    Path("data/red.png").write_bytes(red)
    Path("data/blue.png").write_bytes(blue)
    cli("score", rows, "--out", "run")
    assert sorted(map(urls_in, server.calls)) == sorted([[data_url(red)], [data_url(blue)]])
    stored = {path.name: path.read_bytes() for path in Path("run/images").iterdir()}
    assert stored == {f"{hashlib.sha256(data).hexdigest()}.png": data for data in (red, blue)}
    others = read_bytes("run/samples.jsonl") + read_bytes("run/calls.jsonl.gz")
    assert data_url(red)[30:90].encode() not in others
    assert "byte for byte" in cli("replay", "run", "--out", "again").out
    assert len(list(Path("again/images").iterdir())) == 2

    Path("data/red.png").write_bytes(picture("green"))
    assert cli("score", rows, "--json").json["usage"]["calls_made"] == 1


def test_images_in_columns_and_in_both_answers(cli, server):
    red, blue, green = (data_url(picture(colour)) for colour in ("red", "blue", "green"))
    row = {
        "input": "Recolour it",
        "image": red,
        "output": showing(blue),
        "baseline": showing(green),
    }
    cli("score", write_jsonl("rows.jsonl", [row]), "--out", "run", status=None)
    orders = {tuple(urls_in(call)) for call in server.calls}
    assert orders == {(red, blue, green), (red, green, blue)}
    assert next(Run("run").samples()).metadata == {}


def test_a_column_that_only_looks_like_a_picture_is_noted(cli, server):
    rows = write_jsonl("rows.jsonl", [{"input": "q", "output": "a", "image": "gone.png"}])
    assert "without the picture" in cli("score", rows, "--json").json["notes"][0]
    assert (
        "'gone.png', which is not there"
        in cli("score", rows, "--field", "image=image", status=2).err
    )


@pytest.mark.parametrize("source", ["../outside.png", "link.png", "ABSOLUTE", "file://ABSOLUTE"])
def test_no_file_outside_the_folder_is_read_unless_allowed(source, cli, server, tmp_path):
    (outside := tmp_path / "outside.png").write_bytes(picture())
    rows = asking(source.replace("ABSOLUTE", str(outside)))
    Path("data/link.png").symlink_to(outside)
    assert "outside the data's folder" in cli("score", rows, status=2).err
    assert not server.calls
    cli("score", rows, "--images-from", tmp_path)


def test_no_address_is_fetched_unless_allowed(cli, server, tmp_path):
    asked = []

    class Files(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    Path("a.png").write_bytes(picture())
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=tmp_path)) as files:
        threading.Thread(target=files.serve_forever, args=(0.01,), daemon=True).start()
        site = f"http://127.0.0.1:{files.server_port}"
        rows = asking(f"{site}/pictures/../a.png")
        assert f"--images-from {site}" in cli("score", rows, status=2).err
        for other in (f"{site}/pictures", site[:-1]):
            cli("score", rows, "--images-from", other, status=2)
        assert not asked
        cli("score", rows, "--images-from", site)
        files.shutdown()
    assert urls_in(server.calls[0]) == [data_url(picture())]


def test_what_is_no_image_is_refused(cli):
    refusal = cli("score", asking("rows.jsonl"), status=2).err
    assert "line 1" in refusal and "not a PNG, JPEG, GIF or WebP" in refusal


def test_a_rubric_sent_as_bare_text_never_scores_without_the_image(cli, server):
    Path("own.toml").write_text(
        "send_as = 'completion'\nprompt = '{{ input }} {{ output }}'\n"
        "[verdict]\nform = 'number'\nscale = [1, 10]"
    )
    summary = cli("score", asking(data_url(picture())), "--rubric", "own.toml", "--json", status=3)
    assert list(summary.json["failures"]) == ["text_only"] and not server.calls


def test_anthropic_gets_the_image_in_its_place():
    image = Image("ab" * 32, "image/png", b"abc")
    said = (Message("user", f"Before {image.marker} after"),)
    body = to_body(Request(provider="anthropic", model="m", messages=said, images=(image,)))
    source = {"type": "base64", "media_type": "image/png", "data": "YWJj"}
    assert body["messages"][0]["content"] == [
        {"type": "text", "text": "Before "},
        {"type": "image", "source": source},
        {"type": "text", "text": " after"},
    ]


def test_one_row_is_rated_with_its_image_and_without_its_thinking(server):
    url = data_url(picture())
    with BlockingJudge() as judge:
        judge.rate(input=showing(url), output="<think>SECRET</think>A circle.")
        judge.rate(input="q", output="<think>SECRET</think>A circle.", thinking="keep")
    assert urls_in(server.calls[0]) == [url]
    assert ["SECRET" in call.prompt for call in server.calls] == [False, True]


def test_a_frozen_run_with_messages_thinking_and_an_image_replays(cli):
    frozen = ROOT / "tests/fixtures/format-1/agent-run"
    assert "byte for byte" in cli("replay", frozen).out
    sample = next(Run(frozen).samples())
    assert sample.images and sample.tools and sample.thinking and sample.messages[2].tool_calls
