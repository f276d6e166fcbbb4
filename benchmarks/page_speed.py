"""What the pages cost in Chromium: `judge view` on many runs and on a long one, and a report.

    python benchmarks/page_speed.py ../shared/tools/fake_provider.py

It needs Playwright and a `chromium` on PATH. A stand-in provider scores 200 rows of 2 KB, and the
folders repeat those rows and their calls under new ids. Each step gives the CPU time of the server
and of the page's main thread, beside the wall time.
"""

import argparse
import gzip
import json
import shutil
import sys
import tempfile
import threading
import time
from pathlib import Path

from playwright.sync_api import sync_playwright
from speed_rig import Rig

from judge.report.pages import served_page
from judge.service.page_server import PageServer
from judge.service.run_sources import FolderOfRuns
from judge.service.sockets import listen
from judge.service.view_routes import ViewRoutes

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
FLAGS += ["--disable-component-update", "--disable-sync", "--no-first-run"]
SCORED = 200


def repeated(run, folder, rows):
    shutil.copytree(run, folder)
    for name in ("samples.jsonl", "results.jsonl"):
        lines = (run / name).read_text("utf-8").splitlines()
        after_id = [line.partition(",")[2] for line in lines]
        with (folder / name).open("w", encoding="utf-8") as file:
            file.writelines(f'{{"id": "{n + 1}",{after_id[n % SCORED]}\n' for n in range(rows))
    header, *calls = gzip.decompress((run / "calls.jsonl.gz").read_bytes()).splitlines(True)
    with gzip.open(folder / "calls.jsonl.gz", "wb", compresslevel=1) as file:
        file.write(header)
        file.writelines(calls[n % SCORED] for n in range(rows))
    summary = json.loads((folder / "summary.json").read_text("utf-8"))
    (folder / "summary.json").write_text(json.dumps(summary | {"rows": rows, "scored": rows}))


class Tab:
    def __init__(self, browser):
        self.page = browser.new_page()
        self.page.set_default_timeout(600_000)
        self._tools = self.page.context.new_cdp_session(self.page)
        self._tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def step(self, title, action, selector):
        before = 0 if self.page.url == "about:blank" else self._busy()
        server, wall = time.process_time(), time.perf_counter()
        action()
        self.page.wait_for_selector(selector)
        server, wall = time.process_time() - server, time.perf_counter() - wall
        print(
            f"  {title:22}server {server:5.2f} s   page {self._busy() - before:5.2f} s   "
            f"wall {wall:5.2f} s",
            flush=True,
        )

    def explore(self, url, rows, *, served):
        page = self.page
        self.step("open", lambda: page.goto(url), "#detail h3")
        if served:
            self.step("charts and prompts", lambda: page.wait_for_selector(".prompt"), ".histogram")
        self.step("last row", lambda: page.press("#list", "End"), f'#detail h3:text-is("{rows}")')
        self.step("sort", lambda: page.select_option("#sort", index=1), ".item .bad")
        nothing = '#count:text-matches("^0 of")'
        self.step("search", lambda: page.fill("#search", '"no such words"'), nothing)

    def _busy(self):
        metrics = self._tools.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")


def viewing(folder):
    listener = listen("127.0.0.1", 0, loopback_only=True)
    server = PageServer(listener, served_page("view"), ViewRoutes(FolderOfRuns(folder)))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.url


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("provider", type=Path)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--report-rows", type=int, default=10_000, help="0 leaves the report out")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work, sync_playwright() as playwright:
        rig = Rig(Path(work), None, arguments.provider.resolve())
        folder = rig.folder("judge")
        with rig.provider("judge"):
            rig.score("judge", SCORED, folder, 64)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)

        for number in range(arguments.runs):
            repeated(folder / "run", folder / f"many/run-{number}", 1)
        print(f"judge view, a folder of {arguments.runs:,} runs")
        tab, url = Tab(browser), viewing(folder / "many")
        tab.step("list", lambda: tab.page.goto(url), ".runs li")
        tab.page.close()

        repeated(folder / "run", folder / "long/run", arguments.rows)
        print(f"judge view, a run of {arguments.rows:,} rows")
        Tab(browser).explore(f"{viewing(folder / 'long')}#run=run", arguments.rows, served=True)

        if rows := arguments.report_rows:
            repeated(folder / "run", folder / "reported", rows)
            timing = rig.time([sys.executable, "-m", "judge", "report", "reported"], folder)
            page = folder / "judge-report.html"
            print(f"judge report, {rows:,} rows: {timing}; {page.stat().st_size / 1e6:.1f} MB")
            Tab(browser).explore(page.as_uri(), rows, served=False)
        browser.close()


if __name__ == "__main__":
    main()
