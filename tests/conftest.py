import importlib.util
import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from judge.calls import scheduler
from judge.cli.main import main
from tests.support.browser import chromium
from tests.support.files import ROOT, need
from tests.support.server import SPEC, Server

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

# Models stay where they are, although each test gets a cache folder of its own.
os.environ.setdefault(
    "HF_HOME", str(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "huggingface"))
)

os.environ["NO_GCE_CHECK"] = "true"  # read once, when google-auth is imported
CLOUDS = ("AWS_", "GOOGLE_", "GEMINI_")


def pytest_runtest_setup(item):
    if item.get_closest_marker("model"):
        need(importlib.util.find_spec("torch"), "needs the `local` extra")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the developer's keys, settings or cache, or writes into the checkout."""
    for name in list(os.environ):
        if name.startswith(("JUDGE_", "OPENAI_", "AZURE_OPENAI_", "ANTHROPIC_", *CLOUDS)):
            monkeypatch.delenv(name)
    # The clouds' libraries would look in the home folder, and then ask a metadata address.
    for name in (
        "AWS_CONFIG_FILE",
        "AWS_SHARED_CREDENTIALS_FILE",
        "BOTO_CONFIG",
        "CLOUDSDK_CONFIG",
    ):
        monkeypatch.setenv(name, str(tmp_path / "no-cloud-settings"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user-cache"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(scheduler, "FIRST_BACKOFF", 0.002)
    monkeypatch.setattr(scheduler, "LONGEST_BACKOFF", 0.01)


@pytest.fixture
def server(monkeypatch, quick_retries):
    """A local server, set as the judge for every command and Judge in the test."""
    running = Server()
    monkeypatch.setenv("JUDGE_JUDGE", SPEC)
    monkeypatch.setenv("OPENAI_BASE_URL", running.url)
    yield running
    running.close()


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run a command in this process, and check its exit status."""

    def run(*arguments, status=0):
        try:
            got = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            got = stop.code
        outcome = Outcome(got, *capsys.readouterr())
        assert "stopped on the error above" not in outcome.err, outcome.err
        assert status is None or got == status, f"status {got}\n{outcome.out}\n{outcome.err}"
        return outcome

    return run
