"""What speed.py measures with: rows, the stand-in provider, and each tool as a timed process."""

import compileall
import json
import os
import random
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
JUDGE = "openai:gpt-4o-2024-08-06@benchmark"
SCRIPTS = {
    "bare SDK script": (None, "bare_sdk.py"),
    "bare look-up script": (None, "bare_lookup.py"),
    "Inspect": ("inspect", "with_inspect.py"),
    "alpaca_eval": ("alpaca", "with_alpaca_eval.py"),
}


@dataclass
class Timing:
    wall: float
    cpu: float
    peak_mb: float
    output: str

    def __str__(self):
        return f"{self.wall:.2f} s wall, {self.cpu:.2f} s CPU, {self.peak_mb:.0f} MB"


def make_rows(count):
    """Each holds 2 KB of text, and is the same whatever the count."""
    draw = random.Random(0)
    words = ["".join(draw.choices("etaoinshrdlucmfw", k=draw.randint(2, 9))) for _ in range(5000)]
    text = " ".join(draw.choices(words, k=200_000))
    for number in range(count):
        at = draw.randrange(len(text) - 2048)
        question, answer = text[at : at + 400], text[at + 400 : at + 2040]
        yield {"id": number + 1, "input": f"{number}. {question}?", "output": f"A: {answer}."}


class Rig:
    """Input files and warm caches are kept in `work`, so that a second run starts at once."""

    def __init__(self, work, peers, provider):
        self.work, self.peers, self._provider = work.resolve(), peers, provider
        self.work.mkdir(parents=True, exist_ok=True)
        compileall.compile_dir(HERE.parent / "judge", quiet=1)  # as pip does, and did for the peers
        port_file = self.work / "port"  # Inspect's cache keys hold the URL
        if not port_file.exists():
            with socket.create_server(("127.0.0.1", 0)) as free:
                port_file.write_text(str(free.getsockname()[1]))
        self.steady_port = int(port_file.read_text())
        self.url = ""

    def rows(self, count):
        path = self.work / f"rows-{count}.jsonl"
        if not path.exists():
            with (partial := path.with_suffix(".part")).open("w", encoding="utf-8") as file:
                file.writelines(json.dumps(row) + "\n" for row in make_rows(count))
            partial.rename(path)
        return path

    def folder(self, name, *, fresh=False):
        path = self.work / name.replace(" ", "-")
        if fresh:
            shutil.rmtree(path, ignore_errors=True)
        path.mkdir(exist_ok=True)
        return path

    def has(self, tool):
        environment = SCRIPTS.get(tool, (None,))[0]
        return environment is None or bool(self.peers and (self.peers / environment).is_dir())

    @contextmanager
    def provider(self, tool, *flags, slots=None):
        """Gives a function that reads the provider's counts."""
        reply = ["--reply", "Fine.\n\nGRADE: C"] if tool == "Inspect" else []
        script = (
            [HERE / "slotted_provider.py", self._provider, slots] if slots else [self._provider]
        )
        command = [sys.executable, *map(str, [*script, *reply, *flags])]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                self.url = process.stdout.readline().strip()
                yield lambda: json.load(urllib.request.urlopen(f"{self.url}/stats"))
            finally:
                process.terminate()

    def score(self, tool, count, folder, concurrency, *flags):
        """One whole run, checked to have scored every row."""
        if tool == "judge":
            shutil.rmtree(folder / "run", ignore_errors=True)
            command = [sys.executable, "-m", "judge", "score", self.rows(count), "--judge", JUDGE]
            command += ["--cache", "cache", "--out", "run", "--json"]
            command += ["--concurrency", concurrency] if concurrency else []
        else:
            environment, script = SCRIPTS[tool]
            python = self.peers / environment / "bin/python" if environment else sys.executable
            last = "cache" if "look-up" in tool else concurrency
            command = [python, HERE / "peers" / script, self.rows(count), last]
        timing = self.time([*command, *flags], folder)
        summary = timing.output if tool == "judge" else timing.output.splitlines()[-1]
        if (scored := json.loads(summary)["scored"]) != count:
            sys.exit(f"{tool} scored {scored} of {count} rows")
        return timing

    def time(self, command, folder):
        own = ("JUDGE_", "OPENAI_", "INSPECT_")
        environment = {k: v for k, v in os.environ.items() if not k.startswith(own)} | {
            "PYTHONPATH": str(HERE.parent) if command[0] == sys.executable else "",
            "OPENAI_API_KEY": "none",
            "OPENAI_BASE_URL": self.url,
            "OPENAI_API_BASE": self.url,
            "HF_HUB_OFFLINE": "1",
            "XDG_CACHE_HOME": str(folder / "user-cache"),
            "XDG_DATA_HOME": str(folder / "user-data"),
        }
        with (folder / "stdout").open("w+") as out, (folder / "stderr").open("w") as err:
            started = time.perf_counter()
            process = subprocess.Popen(
                list(map(str, command)), cwd=folder, env=environment, stdout=out, stderr=err
            )
            _, status, usage = os.wait4(process.pid, 0)
            wall, process.returncode = time.perf_counter() - started, status
            if status:
                sys.exit(f"failed: {command}; see {folder / 'stderr'}")
            out.seek(0)
            peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
            return Timing(wall, usage.ru_utime + usage.ru_stime, peak_mb, out.read())
