"""Every `console` and `python` block in the docs is run, page by page, in a copy of the examples.

In a `console` block, lines that begin with `$ ` are commands, and `# exit N` at the end gives the
expected status. The lines under a command must be in what it prints, with `...` for a gap. A block
with `title=FILE` is written to that file, and one with `from=FILE` must be lines of that file.
Blocks of other kinds (`sh` for installs, servers and downloads) are not run here.
"""

import os
import re
import shutil
import subprocess
import sys

import pytest

from judge.benchmarks.registry import BENCHMARKS
from tests.support import cli_reference
from tests.support.files import ROOT, SHARED

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)(?: (title|from)=(\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
MENTION = re.compile(r"(?<![\w/.-])docs/[\w/-]+\.md(?:#[\w-]+)?")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.fixture
def checkout(tmp_path, monkeypatch, server):
    for folder in ("examples", "cache"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (shims := tmp_path / "bin").mkdir()
    for name, arguments in {"judge": "-m judge", "python": ""}.items():
        (shims / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" {arguments} "$@"\n')
        (shims / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{shims}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("JUDGE_JUDGE")
    monkeypatch.setenv("OPENAI_API_KEY", "test-key")
    monkeypatch.setenv("DATA", str(SHARED / "data"))
    return tmp_path


def check_command(command, shown):
    if "$DATA" in command and not SHARED.is_dir():
        pytest.skip(f"the public test data is not at {SHARED}")
    expected = re.search(r"# exit (\d+)", command)
    done = subprocess.run(["bash", "-c", command], capture_output=True, text=True)
    printed = f"\n{done.stdout}\n{done.stderr}"
    assert done.returncode == (int(expected[1]) if expected else 0), command + printed
    for part in shown.split("...\n"):
        assert f"\n{part}" in printed, command + printed


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_commands_and_code_run(page, checkout, monkeypatch):
    for kind, use, file, body in BLOCK.findall(page.read_text(encoding="utf-8")):
        if use == "title":
            (checkout / file).write_text(body, encoding="utf-8")
        elif use == "from":
            lines = iter((ROOT / file).read_text(encoding="utf-8").splitlines())
            assert all(line in lines for line in body.splitlines()), file
        elif kind == "python":
            done = subprocess.run([sys.executable, "-c", body], capture_output=True, text=True)
            assert done.returncode == 0, f"{body}\n{done.stderr}"
        elif kind == "console":
            for command, shown in COMMAND.findall(body):
                if folder := re.fullmatch(r"cd (\S+)", command):
                    monkeypatch.chdir(folder[1])
                else:
                    check_command(command, shown)


def prose_of(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(target, start):
    path, _, anchor = target.partition("#")
    found = start.parent / path if path else start
    return found.exists() and (not anchor or anchor in anchors_of(found))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_a_page_and_its_heading(page):
    targets = re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page))
    assert [target for target in targets if not leads_somewhere(target, page)] == []


def test_pages_that_the_code_names_exist():
    folders = ("judge", "tests", "examples", "benchmarks", "rubrics", "cache", ".ci")
    files = [*ROOT.iterdir(), *(file for name in folders for file in (ROOT / name).rglob("*"))]
    mentions = {
        (name_of(file), target)
        for file in files
        if file.is_file() and file.suffix != ".pyc"
        for target in MENTION.findall(file.read_text(encoding="utf-8", errors="replace"))
    }
    assert any(name.startswith("judge/") for name, _ in mentions)
    assert [m for m in sorted(mentions) if not leads_somewhere(m[1], ROOT / "README.md")] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [name_of(page) for page in PAGES[1:] if name_of(page) not in readme] == []


def test_the_command_reference_is_what_the_parsers_say():
    written = cli_reference.PAGE.read_text(encoding="utf-8")
    assert written == cli_reference.reference(), "run python -m tests.support.cli_reference"


def test_the_index_names_every_benchmark():
    index = (ROOT / "docs/benchmarks/README.md").read_text(encoding="utf-8")
    assert [name for name in BENCHMARKS if f"`{name}`" not in index] == []
