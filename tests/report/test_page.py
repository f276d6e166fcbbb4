"""The report in a real browser."""

import re
from pathlib import Path

import pytest

from tests.support.browser import HOSTILE, expect, in_a_thread, watched_page
from tests.support.files import read_jsonl, rows, write_jsonl
from tests.support.pictures import data_url, picture, showing


@pytest.fixture
def cli(cli):
    return in_a_thread(cli)


@pytest.fixture
def report(cli, browser, tmp_path):
    with watched_page(browser, offline=True, viewport={"width": 1280, "height": 900}) as page:

        def open_report(*runs):
            cli("report", *runs)
            page.goto((tmp_path / "judge-report.html").as_uri())
            page.wait_for_selector("#detail h3")
            return page

        yield open_report


def rated_as_asked(call):
    wanted = re.search(r"give me (\w+)", call.prompt)[1]
    return "No idea." if wanted == "nothing" else f"It asked for {wanted}.\nRating: [[{wanted}]]"


def score(cli, name, wishes, *flags):
    answers = [
        {"id": id, "input": f"about {id}", "output": f"give me {wish}", "topic": id[0]}
        for id, wish in wishes.items()
    ]
    preds = write_jsonl(f"{name}.jsonl", answers)
    cli("score", preds, "--group-by", "topic", "--out", name, *flags, status=None)
    return name


def listed(page):
    return page.locator(".item b")


def test_rows_can_be_searched_filtered_and_sorted(cli, server, report):
    server.reply = rated_as_asked
    page = report(score(cli, "new", {"a1": 7, "a2": "nothing", "b1": 2, "b2": 9}))

    expect(page.locator(".figure strong")).to_have_text("6.00")
    expect(page.locator("#summary .alert")).to_contain_text("1 failed (unreadable)")
    page.get_by_label("Sort").select_option(label="Lowest score")
    expect(listed(page)).to_have_text(["b1", "a1", "b2", "a2"])
    page.get_by_label("Sort").select_option(label="Highest score")
    expect(listed(page)).to_have_text(["b2", "a1", "b1", "a2"])
    page.get_by_label("Group").select_option(label="topic: a")
    expect(listed(page)).to_have_text(["a1", "a2"])
    page.get_by_label("Filter").select_option(label="Failed (1)")
    expect(listed(page)).to_have_text(["a2"])
    expect(page.locator("#detail .alert")).to_contain_text("No score. unreadable")

    page.get_by_label("Filter").select_option(index=0)
    page.get_by_label("Group").select_option(index=0)
    page.get_by_label("Search").fill('ABOUT "asked for 2"')
    expect(listed(page)).to_have_text(["b1"])
    page.get_by_label("Search").fill("(nowhere")
    expect(page.locator("#detail")).to_have_text("No row matches.")


def test_the_keyboard_reaches_the_exact_prompt_and_links_keep_the_row(cli, server, report):
    server.reply = rated_as_asked
    page = report(score(cli, "new", {"a1": 7, "a 2/é": 3, "b1": 2}))
    for key in "jjkp":
        page.keyboard.press(key)
    expect(page.locator("#detail h3")).to_have_text("a 2/é")
    sent = next(call.body["messages"] for call in server.calls if "give me 3" in call.prompt)
    expect(page.locator(".prompt .text").last).to_be_visible()
    assert page.locator(".prompt .text").all_text_contents() == [m["content"] for m in sent]
    page.reload()
    expect(page.locator("#detail h3")).to_have_text("a 2/é")
    page.keyboard.press("/")
    page.keyboard.type("b1")
    expect(listed(page)).to_have_text(["b1"])


def test_runs_are_joined_by_id_and_shown_side_by_side(cli, server, report):
    server.reply = rated_as_asked
    new = score(cli, "new", {"a1": 7, "a2": 9, "b1": 5})
    old = score(cli, "old", {"b9": 4, "a2": 2, "a1": 8})
    page = report(new, old)
    expect(listed(page)).to_have_text(["a1", "a2", "b1", "b9"])
    page.get_by_label("Filter").select_option(label="Runs disagree (1)")
    expect(page.locator("#detail h3")).to_have_text("a2")
    left, right = (page.get_by_text(f"give me {n}", exact=True).bounding_box() for n in (9, 2))
    assert left["y"] == right["y"] and left["x"] < right["x"]


def test_a_verdict_that_flips_with_the_order_is_found(cli, server, report):
    server.reply = lambda call: f"Verdict: [[{'A' if 'question 1' in call.prompt else 'C'}]]"
    cli("score", write_jsonl("p.jsonl", rows(3, baseline="other")), "--out", "run")
    page = report("run")
    page.get_by_label("Filter").select_option(label="Judge disagrees with itself (1)")
    expect(page.locator(".judgment > p")).to_contain_text(["the output", "the baseline"])


def test_rows_that_people_rate_otherwise_are_found(cli, server, report):
    server.reply = rated_as_asked
    wishes = {f"a{n}": 8 for n in range(12)}
    write_jsonl("labels.jsonl", [{"id": id, "label": 2 if id == "a5" else 7} for id in wishes])
    page = report(score(cli, "new", wishes, "--labels", "labels.jsonl"))
    page.get_by_label("Filter").select_option(label="People disagree with the judge (1)")
    expect(listed(page)).to_have_text(["a5"])


def test_hostile_text_stays_text_everywhere(cli, server, report):
    server.reply = f"{HOSTILE}\nVerdict: [[A]]"
    row = dict.fromkeys(["id", "input", "output", "baseline", "reference", HOSTILE], HOSTILE)
    preds = write_jsonl("<img src=x onerror=hacked=1>.jsonl", [row | {"__proto__": "x"}])
    cli("score", preds, "--group-by", HOSTILE, "--system-prompt", HOSTILE, "--out", "run")
    page = report("run")
    page.keyboard.press("p")
    expect(page.locator("h1")).to_have_text("<img src=x onerror=hacked=1>")
    assert page.locator("#detail .text").all_text_contents()[:4] == [HOSTILE] * 4
    assert page.locator("main img, main script, main style, main a").count() == 0


def test_it_fits_a_phone_and_follows_the_colour_scheme(cli, server, report):
    long = [row | {"output": "x" * 30_000, "topic": "y" * 200} for row in rows(2, baseline="b")]
    cli("score", write_jsonl("p.jsonl", long), "--group-by", "topic", "--out", "run")
    page = report("run")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    def brightness():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.findall(r"\d+", colour)[0])

    assert brightness() > 200
    page.emulate_media(color_scheme="dark")
    assert brightness() < 50
    page.get_by_role("button", name="Switch between").click()
    assert brightness() > 200
    page.get_by_role("button", name="Show all 30,000 characters").first.click()
    assert len(page.locator("#detail .text").nth(1).text_content()) == 30_000


def test_a_long_run_draws_only_what_is_in_view(cli, server, report):
    many = [{"id": n, "input": "q", "output": f"kind {n // 1999}"} for n in range(2000)]
    cli("score", write_jsonl("p.jsonl", many), "--out", "run")
    page = report("run")
    expect(page.locator("#count")).to_have_text("2,000 of 2,000 rows")
    page.locator("#list").press("End")
    expect(page.locator("#detail h3")).to_have_text("1999")
    reasoning = read_jsonl("run/results.jsonl")[-1]["judgments"][0]["reasoning"]
    assert reasoning in page.locator("#detail .text").all_text_contents()
    assert page.locator(".item").count() < 40
    page.get_by_label("Search").fill('"kind 1"')
    expect(listed(page)).to_have_text(["1999"])


def test_a_rows_image_is_shown(cli, server, report):
    row = {"input": showing(data_url(picture())), "output": "A circle."}
    cli("score", write_jsonl("rows.jsonl", [row]), "--out", "run")
    expect(report("run").locator("#detail img")).to_have_js_property("naturalWidth", 256)


def test_markdown_is_drawn_safely_and_a_far_match_is_brought_into_view(cli, server, report):
    text = (
        f"# Title\nSome **bold** and `code`, 2*3*4.\n\n- one\n  - two\n\n```\nx = **1**\n```\n"
        f"| a | b |\n|---|---|\n| ![p](http://pages.example/p.png) | {HOSTILE} |"
    )
    turns = {"input": ["first", "second"], "output": ["filler\n" * 4000 + "needle", text]}
    thought = {"id": "b", "input": "q", "output": "<think>my plan</think>Done."}
    cli("score", write_jsonl("p.jsonl", [turns | {"id": "a"}, thought]), "--out", "run")
    page = report("run")
    answer = page.locator(".answer .text").last
    for tag, words in [("strong", "bold"), ("li li", "two"), ("pre", "x = **1**"), ("th", "a")]:
        expect(answer.locator(tag).first).to_have_text(words)
    assert answer.locator("em, img, a, script").count() == 0
    assert "mono" in answer.locator("pre").evaluate("node => getComputedStyle(node).fontFamily")
    page.keyboard.press("r")
    assert answer.text_content() == text

    page.get_by_label("Search").fill("needle")
    expect(listed(page)).to_have_text(["a"])
    page.wait_for_function("() => CSS.highlights.get('found').size == 1")
    assert page.evaluate(
        """() => {
          const [range] = CSS.highlights.get("found"), {x, y} = range.getBoundingClientRect();
          return document.elementFromPoint(x + 2, y + 2) === range.startContainer.parentNode;
        }"""
    )
    expect(page.locator("#detail .top .pill")).to_be_in_viewport()
    page.get_by_label("Search").fill("")
    listed(page).last.click()
    expect(page.locator("#detail summary").first).to_have_text("Thinking")
    expect(page.get_by_text("my plan")).to_be_hidden()


def test_a_trajectory_has_each_call_beside_its_result_and_the_fault_marked(cli, report):
    def call(name):
        made = {"id": name, "function": {"name": name, "arguments": "{}"}}
        result = {"role": "tool", "tool_call_id": name, "content": f"{name} said {HOSTILE}"}
        return [{"role": "assistant", "tool_calls": [made]}, result]

    asked, said = {"role": "user", "content": "Help"}, {"role": "assistant", "content": "Bye"}
    write_jsonl("p.jsonl", [{"messages": [asked, *call("find"), *call("handoff"), said]}])
    Path("c.toml").write_text('[checks.alone]\nnever_calls = ["handoff"]')
    cli("score", "p.jsonl", "--checks", "c.toml", "--out", "run")
    page = report("run")
    left, right = (text.bounding_box() for text in page.locator(".call .text").all()[:2])
    assert abs(left["y"] - right["y"]) < 4 and left["x"] < right["x"]
    expect(page.locator(".at-fault")).to_contain_text(["At fault: aloneStep 4"])
    expect(page.locator(".at-fault .text").last).to_have_text(f"handoff said {HOSTILE}")


def test_four_runs_keep_their_own_scores_and_texts_and_links_find_their_row(cli, server, report):
    server.reply = rated_as_asked
    for n in range(4):
        row = {
            "id": "x",
            "input": "same",
            "output": f"give me {n + 3}",
            "context": f"fact {n // 3}",
        }
        other = {"id": "y", "input": f"differs {n // 3}", "output": "give me 9"}
        cli("score", write_jsonl(f"m{n}.jsonl", [row, other]), "--out", f"m{n}")
    page = report("m0", "m1", "m2", "m3")
    expect(page.locator(".item").first.locator(".pill")).to_have_text(["3", "4", "5", "6"])
    contexts = page.locator("#detail .field:not(.prompt *)").filter(has_text="fact")
    expect(contexts).to_have_text(["Contextm0m1m2fact 0", "Contextm3fact 1"])

    page.get_by_label("Search").fill("differs")
    expect(listed(page)).to_have_text(["y", "y"])
    listed(page).last.click()
    expect(page.locator("#detail")).to_contain_text("differs 1")
    page.reload()
    expect(page.locator("#detail")).to_contain_text("differs 1")
    expect(page.locator("#count")).to_have_text("2 of 3 rows")
    page.evaluate("location.hash = 'row=nowhere'")
    expect(page.get_by_role("alert")).to_contain_text('no row with the id "nowhere"')
    expect(page.locator("#detail h3")).to_have_count(0)
