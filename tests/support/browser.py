"""The Chromium on PATH, driven by Playwright. No browser is ever downloaded."""

import importlib.util
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from judge.report.pages import served_page
from judge.service.page_server import PageServer
from judge.service.sockets import listen
from tests.support.files import need

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

HOSTILE = (
    "</script><script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'>"
    '<svg onload="window.hacked = 1"></svg></textarea><!-- {{ 7 * 7 }} ${hacked = 1} &lt;b&gt;'
    '[link](javascript:alert(1)) "><style>body { display: none }</style>\u202e'
)


def _is_elsewhere(url):
    return not url.startswith(("http://127.0.0.1:", "file:", "blob:"))


def expect(locator):
    from playwright.sync_api import expect

    return expect(locator)


def in_a_thread(function):
    """Playwright holds this thread's event loop, so what starts a loop of its own goes aside."""

    def call(*arguments, **options):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(function, *arguments, **options).result()

    return call


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    need(program and importlib.util.find_spec("playwright"), "needs Playwright and chromium")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def serving(page, routes):
    """The server of `judge view` or `judge label`, in a thread. Gives its address."""
    with PageServer(listen("127.0.0.1", 0, loopback_only=True), served_page(page), routes) as own:
        threading.Thread(target=own.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield own.url
        finally:
            own.shutdown()


@contextmanager
def watched_page(browser, **options):
    """A page that fails its test if a script throws, is blocked, was planted or goes online."""
    context = browser.new_context(**options)
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    try:
        context.route(_is_elsewhere, lambda route: (faults.append(route.request), route.abort()))
        yield page
        assert page.evaluate("window.hacked") is None
        assert faults == []
    finally:
        context.close()
