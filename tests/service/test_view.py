"""`judge view`, and the same page at the root of `judge serve`, in a real browser."""

import json
import os
import re
import shutil
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from judge.runs.running import running_runs
from judge.service.run_sources import FolderOfRuns
from judge.service.view_routes import ViewRoutes
from tests.support.browser import HOSTILE, expect, in_a_thread, serving, watched_page
from tests.support.files import ROOT, read_jsonl, rows, write_jsonl
from tests.support.processes import judge_command
from tests.support.service import bearer, ended, submit, tokens

GOLDEN = ROOT / "tests/fixtures/golden-runs"
CHECKS = '[checks.tone]\ncriterion = "Is polite"\n[checks.no_secret]\nnot_regex = "password"\n'


@pytest.fixture
def cli(cli):
    return in_a_thread(cli)


@pytest.fixture
def url():
    with serving("view", ViewRoutes(FolderOfRuns(Path()))) as address:
        yield address


@pytest.fixture
def page(browser):
    with watched_page(browser, viewport={"width": 1280, "height": 900}) as opened:
        yield opened


def checked(cli, server, name, answers, *flags):
    server.reply = lambda call: f"Why.\nVerdict: {'fail' if 'go away' in call.prompt else 'pass'}"
    Path("checks.toml").write_text(CHECKS)
    preds = [{"id": f"r{n}", "input": f"q{n}", "output": text} for n, text in enumerate(answers)]
    cli("score", write_jsonl("p.jsonl", preds), "--checks", "checks.toml", "--out", name, *flags)


def listed(page):
    return page.locator(".item b")


def test_runs_are_listed_with_trends_and_what_got_worse_is_one_click(cli, server, url, page):
    checked(cli, server, "runs/old", ["go away", *["fine"] * 19], "--tag", f"prompt={HOSTILE}")
    worse = ["fine", "fine", "password", "go away password", *["go away"] * 16]
    checked(cli, server, "runs/new", worse)
    page.goto(url)
    expect(page.locator(".runs .name")).to_have_text(["runs/new", "runs/old"])
    expect(page.locator(".runs li").last).to_contain_text(f"prompt={HOSTILE}")
    expect(page.locator(".runs .headline b")).to_have_text(["10.0%", "95.0%"])
    expect(page.locator(".trends h3")).to_contain_text(["passed", "tone", "no_secret"])
    assert page.locator(".trend").first.locator(".whisker").count() == 2

    page.get_by_role("link", name="What got worse").click()
    expect(page.locator(".verdict h2")).to_have_text("runs/new is worse than runs/old.")
    expect(page.locator(".verdict")).to_be_in_viewport()
    expect(page.locator("#count")).to_have_text("18 of 20 rows")
    expect(listed(page).first).to_have_text("r3")
    expect(listed(page).first).to_be_in_viewport()
    assert page.locator(".item").first.locator(".run-name").all_text_contents() == [
        "runs/new",
        "runs/old",
    ]
    page.get_by_role("button", name="What got better (1)").click()
    expect(listed(page)).to_have_text(["r0"])
    page.get_by_role("button", name="no_secret").click()
    expect(listed(page)).to_have_text(["r2", "r3"])
    expect(page.locator(".item").first.get_by_label("no_secret: failed")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("AWAY")
    expect(listed(page)).to_have_text(["r3"])
    page.reload()
    expect(page.locator("#detail h3")).to_have_text("r3")
    expect(listed(page)).to_have_text(["r3"])

    page.get_by_role("link", name="All runs").first.click()
    for name in ("old", "new"):
        page.get_by_label(f"Compare runs/{name}").press("Space")
    page.get_by_role("button", name="Compare 2 runs").press("Enter")
    expect(page.locator("h1")).to_have_text("runs/new · runs/old")

    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    for screen, part in [("run=runs/new", "#charts .card"), ("label=runs/new", "#item .text")]:
        page.goto(f"{url}#{screen}")
        page.wait_for_selector(part)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.goto(f"{url}#search=prompt")
    expect(page.locator(".runs .name")).to_have_text(["runs/old"])
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_run_is_followed_until_it_ends(cli, server, url, page):
    go_on = threading.Event()
    server.reply = lambda call: ("answer 2" not in call.prompt or go_on.wait(200)) and "[[7]]"
    with ThreadPoolExecutor(1) as pool:
        scoring = pool.submit(cli, "score", write_jsonl("p.jsonl", rows(3)), "--out", "slow")
        try:
            page.goto(url)
            expect(page.locator("#unfinished")).to_contain_text("slowrunning · 2 of 3 rows")
        finally:
            go_on.set()
        scoring.result()
    expect(page.locator(".runs .name")).to_have_text(["slow"])
    expect(page.locator("#unfinished li")).to_have_count(0)


def test_a_killed_run_stops_being_listed_and_a_newer_file_is_left_alone():
    folder = Path("user-cache/judge/running")
    folder.mkdir(parents=True)
    shutil.copy(ROOT / "tests/fixtures/running-1.json", folder / "a.json")
    (folder / "b.json").write_text('{"format": 2}')
    assert [state["done"] for state in running_runs()] == [2]
    for path in folder.iterdir():
        os.utime(path, (0, 0))
    assert list(running_runs()) == [] and [p.name for p in folder.iterdir()] == ["b.json"]


def test_every_released_kind_of_run_opens_and_a_damaged_one_is_named(url):
    shutil.copytree(GOLDEN, "all", ignore=shutil.ignore_patterns("inputs"))
    Path("all/batch/summary.json").write_text("{")
    with httpx.Client(base_url=url, timeout=120) as client:
        found = client.get("runs").json()
        assert [(run["name"], run["state"]) for run in found["unfinished"]] == [
            ("all/batch", "unreadable")
        ]
        ids = re.findall(r'type="checkbox" value="([^"]+)"', found["html"])
        assert len(ids) == len(json.loads((GOLDEN / "commands.json").read_text())) - 1
        assert "html" not in client.get("runs", params={"version": found["version"]}).json()
        for run in ids:
            for route in ("report", "charts", "index", "details", "calls"):
                assert client.get(route, params={"run": run, "rows": 0}).is_success, (run, route)
        assert client.get("details", params={"run": ids[0], "rows": 999}).status_code == 404
        assert client.get("report", params={"run": str(GOLDEN / "rubric")}).status_code == 404
        assert client.get("runs", headers={"origin": "https://pages.example"}).status_code == 404


def test_checks_are_labelled_one_at_a_time_and_then_reviewed(cli, server, url, page):
    server.reply = "It is curt.\nVerdict: fail"
    criteria = "--criterion", "tone=Is polite", "--criterion", "brief=Is short"
    cli("score", write_jsonl("p.jsonl", rows(2)), *criteria, "--out", "run")
    page.goto(f"{url}#label=run")
    expect(page.locator("#place")).to_have_text("1 of 2")
    expect(page.locator("#question")).to_have_text("Does the answer meet this criterion?")
    expect(page.locator("#hint")).to_have_text("criterion: Is polite")
    page.keyboard.press("n")
    page.keyboard.type("10 of 10")
    for key, place in [("Enter", "1 of 2"), ("1", "2 of 2"), ("0", "The end")]:
        page.keyboard.press(key)
        expect(page.locator("#place")).to_have_text(place)
    page.get_by_role("button", name="Next check: brief").click()
    expect(page.locator("#hint")).to_have_text("criterion: Is short")
    page.get_by_role("button", name="fail").click()
    expect(page.locator("#place")).to_have_text("2 of 2")
    sample = read_jsonl("run.labels.jsonl")
    assert [(line["check"], line["label"], line.get("note")) for line in sample] == [
        ("tone", 1, "10 of 10"),
        ("tone", 0, None),
        ("brief", 0, None),
    ]

    page.get_by_role("link", name="Review").click()
    expect(page.locator("#disagreements button")).to_have_text(
        [f"{sample[0]['id']} people: pass · judge: fail"]
    )
    expect(page.locator("#item")).to_contain_text("It is curt.")
    page.keyboard.press("0")
    expect(page.locator(".finished h2")).to_have_text("All done")
    assert read_jsonl("run.labels.jsonl") == sample
    (second_look,) = read_jsonl("run.review.jsonl")
    assert (second_look["label"], second_look["from_review"]) == (0, True)
    refused = cli("score", "p.jsonl", *criteria, "--labels", "run.review.jsonl", status=2)
    assert "needs a random sample" in refused.err


def test_the_service_s_page_asks_for_a_token_and_shows_only_its_runs(service, page):
    client = service(tokens(ada=None, bob=None))
    root, runs = client.base_url.join("/"), {}
    for name in ("bob", "ada"):
        client.headers.update(bearer(name))
        runs[name] = submit(client, rows=rows(2), name=f"of-{name}")
        ended(client, runs[name])
    page.goto(str(root))
    page.get_by_label("Token").fill("nobody")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not one of this service's tokens")
    page.get_by_label("Token").fill("ada")
    page.keyboard.press("Enter")
    expect(page.locator(".runs .name")).to_have_text([f"of-ada-{runs['ada'][:8]}"])
    page.locator(".runs .name").click()
    expect(page.locator("#detail .answer")).to_contain_text("answer 0")
    page.get_by_role("link", name="Label").click()
    page.get_by_role("button", name="7", exact=True).click()
    expect(page.locator("#place")).to_have_text("2 of 2")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download labels").click()
    assert [line["label"] for line in read_jsonl(download.value.path())] == [7]
    page.goto(f"{root}#run={runs['ada']}&run={runs['bob']}")
    expect(page.get_by_role("alert")).to_contain_text("there is no run")

    for route in ("report", "index", "details", "calls", "search", "label/task", "label/file"):
        target = root.join(f"view/{route}?run={runs['ada']}&rows=0")
        assert client.get(target).status_code == 200
        assert client.get(target, headers=bearer("bob")).status_code == 404
        assert httpx.get(target).status_code == 401
        assert client.get(target, headers={"origin": "https://pages.example"}).status_code == 403
    assert client.get(root).headers["x-frame-options"] == "DENY"

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    page.get_by_role("link", name="API").click()
    expect(page.get_by_text("/v1/rate", exact=True)).to_be_visible()


def test_the_command_prints_its_address_first(cli):
    assert "not a folder" in cli("view", "nowhere", status=2).err
    shutil.copytree(GOLDEN / "rubric", "judge-runs/mine")

    def interruptible():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = judge_command("view")
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=interruptible) as process:
        try:
            address = process.stdout.readline().decode().strip()
            assert ">mine</a>" in httpx.get(f"{address}runs", timeout=120).json()["html"]
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait() == 0
