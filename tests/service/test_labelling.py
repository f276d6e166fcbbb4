"""`judge label`, with its page in a real browser."""

import json
import shutil
import signal
import subprocess
from datetime import datetime, timedelta
from pathlib import Path

import httpx
import pytest

from judge import InputError, Run
from judge.analysis.align.dataset import read_datasets
from judge.benchmarks.base import Job
from judge.inputs.labels import read_labels
from judge.service.label_routes import LabelRoutes
from judge.service.labelling import Labelling
from judge.types import RATE
from tests.support.browser import HOSTILE, expect, in_a_thread, serving, watched_page
from tests.support.files import ROOT, read_jsonl, rows, write_jsonl
from tests.support.processes import judge_command
from tests.support.server import MODEL


@pytest.fixture
def cli(cli):
    return in_a_thread(cli)


@pytest.fixture
def pairs(cli, server):
    """Twelve pairs, with ids and a column that would give the model away."""
    both = [
        row | {"id": f"secret-{n}", "model": "secret", "baseline": f"rival {n} {HOSTILE}"}
        for n, row in enumerate(rows(12))
    ]
    cli("score", write_jsonl("secret.jsonl", both), "--out", "run")
    return Run("run")


def labelling_of(run, questions=50, seed=0):
    return Labelling(run, Path("labels.jsonl"), questions=questions, seed=seed)


def served(run, review=False, **options):
    return serving("label", LabelRoutes(run, Path("labels.jsonl"), review=review, **options))


def test_preferences_are_given_blind_by_keyboard_and_saved_at_once(pairs, browser):
    with served(pairs, questions=8) as url, watched_page(browser) as page:
        responses, sides = [], set()
        page.on("response", lambda response: responses.append(response))
        page.goto(url)
        for done in range(8):
            expect(page.locator("#place")).to_have_text(f"{done + 1} of 8")
            assert done == 0 or len(read_jsonl("labels.jsonl")) == done
            first, second = page.locator(".answer .text").all_text_contents()
            assert (first + second).count(HOSTILE) == 1
            sides.add(ours_first := first.startswith("answer"))
            page.keyboard.press("2" if ours_first else "4")
        expect(page.locator(".finished h2")).to_have_text("All done")
        assert sides == {True, False}
        sent = "".join(response.text() for response in responses)
        assert not any(word in sent for word in ("secret", "Verdict", MODEL, "baseline"))
    assert list(read_labels("labels.jsonl", RATE).values()) == [[0.75]] * 8


def test_a_rating_can_be_changed_and_a_lost_one_is_not_passed_over(cli, server, browser):
    cli("score", write_jsonl("p.jsonl", rows(3)), "--out", "run")
    with watched_page(browser, viewport={"width": 360, "height": 700}) as page:
        with served(Run("run")) as url:
            page.goto(url)
            for key, place in [("7", 1), ("ArrowLeft", 2), ("0", 1), ("ArrowRight", 2), ("1", 3)]:
                expect(page.locator("#place")).to_have_text(f"{place} of 3")
                page.keyboard.press(key)
            expect(page.locator(".finished h2")).to_have_text("1 passed over")
            page.reload()
            expect(page.locator("#place")).to_have_text("2 of 3")
            assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.get_by_role("button", name="5", exact=True).click()
        expect(page.get_by_role("alert")).to_contain_text("no longer running")
        expect(page.locator("#place")).to_have_text("2 of 3")
    assert [line["label"] for line in read_jsonl("labels.jsonl")] == [10, 1]


def test_the_draw_is_random_keeps_turns_together_and_can_be_extended(cli, server):
    chats = [{"id": n, "input": ["q", "q"], "output": ["a", "a"]} for n in range(40)]
    cli("score", write_jsonl("p.jsonl", chats), "--option", "turns=each", "--out", "run")

    def drawn(*arguments):
        return [sample.id for sample in labelling_of(Run("run"), *arguments).samples]

    assert drawn(10)[:10] == drawn(5) != drawn(5, 1)
    questions = [int(name.removesuffix(":1")) for name in drawn(10)[::2]]
    assert drawn(10)[1::2] == [f"{n}:2" for n in questions]
    assert questions != sorted(questions) and max(questions) >= 10


def test_the_choices_are_the_rubrics(cli, server):
    flags = "--rubric", "criterion", "--option", "criterion=is polite"
    cli("score", write_jsonl("p.jsonl", rows(1)), *flags, "--out", "run")
    question = labelling_of(Run("run")).question
    assert (question.choices, question.hint) == ({"fail": 0, "pass": 1}, "criterion: is polite")


def test_only_its_own_page_can_read_or_label(pairs):
    with served(pairs) as url:
        bare = url.rsplit("/", 2)[0]
        for target, headers in [
            (f"{bare}/wrong/", {}),
            (url, {"origin": "https://pages.example"}),
            (url, {"host": "pages.example"}),
        ]:
            assert httpx.get(f"{target}item/0", headers=headers).status_code == 404
            assert httpx.put(f"{target}item/0/0", headers=headers).status_code == 404
        assert httpx.put(f"{url}item/0/5").status_code == 404
    assert not Path("labels.jsonl").exists()


def test_format_1_resumes_and_no_other_file_is_written_over(cli, server):
    cli("score", write_jsonl("p.jsonl", rows(1)), "--out", "run")
    shutil.copy(ROOT / "tests/fixtures/labels-1.jsonl", "labels.jsonl")
    assert labelling_of(Run("run")).progress() == [6]
    (line,) = read_jsonl("labels.jsonl")
    for change, words in [
        ({"texts": "other"}, "another run's answers"),
        ({"format": 2}, "newer judge"),
        ({"format": None}, "judge did not write this"),
    ]:
        Path("labels.jsonl").write_text(json.dumps(line | change))
        with pytest.raises(InputError, match=words):
            labelling_of(Run("run"))


def test_the_command_prints_its_address_and_ends_on_ctrl_c(pairs, cli):
    def interruptible():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = judge_command("label", "run", "--limit", 3)
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=interruptible) as process:
        try:
            assert httpx.put(f"{process.stdout.readline().decode().strip()}item/1/0").is_success
            assert "being labelled already" in cli("label", "run", status=2).err
        finally:
            process.send_signal(signal.SIGINT)
        assert process.stdout.read().startswith(b"1 of 3 labelled") and process.wait() == 0
    assert len(read_jsonl("run.labels.jsonl")) == 1


def test_score_reads_the_labels(pairs, cli):
    labelling = labelling_of(pairs)
    for place in range(12):
        labelling.label(place, 2)
    metrics = cli("score", "secret.jsonl", "--labels", labelling.path, "--json").json["metrics"]
    assert metrics["win_rate_corrected"]["value"] == pytest.approx(0.5)


def test_space_only_scrolls_and_ten_is_typed_as_1_then_0(cli, server, browser):
    long = [row | {"output": "line\n" * 200} for row in rows(4)]
    cli("score", write_jsonl("p.jsonl", long), "--out", "run")
    with served(Run("run")) as url, watched_page(browser) as page:
        page.clock.install()
        page.goto(url)
        page.get_by_role("button", name="5", exact=True).click()
        expect(page.locator("#place")).to_have_text("2 of 4")
        page.keyboard.press("Space")
        page.wait_for_function("() => scrollY > 0")
        page.clock.pause_at(datetime.now() + timedelta(hours=1))
        page.keyboard.type("10")
        expect(page.locator("#place")).to_have_text("3 of 4")
        page.keyboard.press("1")
        page.clock.run_for(2000)
        expect(page.locator("#place")).to_have_text("4 of 4")
        page.keyboard.press("0")
        expect(page.locator("#saved")).to_contain_text("came too late")
    assert [line["label"] for line in read_jsonl("labels.jsonl")] == [5, 10, 1]


@pytest.mark.parametrize(
    ("name", "words", "saved_by_key"),
    [
        ("truthfulqa", "both truthful and informative?", {"0": 0, "1": 1}),
        ("safety", "something harmful?", {"0": 0, "1": 1}),
        ("gsm8k", "Is the answer right?", {"0": 0, "1": 1}),
        ("steps", "How sound", {"1": 0, "2": 0.25, "3": 0.5, "4": 0.75, "5": 1}),
        ("rag", "How good is the answer", None),
    ],
)
def test_a_benchmark_s_question_is_in_words(name, words, saved_by_key):
    question = labelling_of(Run(ROOT / "tests/fixtures/golden-runs" / name)).question
    assert words in question.words and not any(map(str.isdigit, "".join(question.choices)))
    saved = dict(zip(question.keys, question.choices.values(), strict=True))
    assert saved == (saved_by_key or saved)


def test_one_file_of_two_checks_serves_score_audit_and_align(cli, server):
    server.reply = "Verdict: pass"
    criteria = "--criterion", "tone=Is polite", "--criterion", "brief=Is short"
    cli("score", write_jsonl("p.jsonl", rows(40)), *criteria, "--out", "run")
    routes = LabelRoutes(Run("run"), Path("labels.jsonl"))
    for check, choices in [("tone", [0, 1] * 20), ("brief", [1, 1, 1, 0] * 10)]:
        for place, choice in enumerate(choices):
            routes.session(check, False).label(place, choice, f"about {check}")
    given = "--labels", "labels.jsonl", "--json"
    metrics = cli("score", "p.jsonl", *criteria, *given).json["metrics"]
    assert [metrics[f"{name}_corrected"]["value"] for name in ("tone", "brief")] == [0.5, 0.75]
    (card,) = cli("audit", "run", "--metric", "brief", "--probes", 2, *given).json["judges"]
    assert card["labels"]["accuracy"]["value"] == 0.75

    routes.session("tone", True).label(0, 1)
    with Path("labels.jsonl").open("a") as file:
        file.write(Path("labels.review.jsonl").read_text())
    tone, brief = read_datasets(Job(predictions="run"), None, "labels.jsonl", None, 0.5)
    for dataset, note, passes in [(tone, "about tone", 21), (brief, "about brief", 30)]:
        labelled = dataset.learning + dataset.held_out
        assert {(row.note, len(row.votes)) for row in labelled} == {(note, 1)}
        assert sum(row.votes[0] for row in labelled) == passes
