"""A run as JUnit XML: a suite for each check, and in it a case for each row."""

import re
import shutil
import tempfile
from collections import Counter
from contextlib import ExitStack, closing
from typing import IO
from xml.etree.ElementTree import Element, SubElement, tostring
from xml.sax.saxutils import quoteattr

from judge.interop.exporters import rows_of
from judge.runs.gates import Requirement
from judge.runs.outcomes import Outcome, Outcomes
from judge.runs.run import Run

_TAGS = {"failed": "failure", "no verdict": "error", "skipped": "skipped"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LONGEST_MESSAGE = 200
_LONGEST_TEXT = 4000


def write_junit(run: Run, file: IO[bytes]) -> None:
    """A failed check is a `failure`, and one without a verdict an `error`."""
    outcomes, title = Outcomes(run.manifest), run.manifest.name
    with ExitStack() as stack:
        suites = {
            name: stack.enter_context(closing(_Suite(title, name))) for name in outcomes.checks
        }
        for sample, result in rows_of(run):
            texts = {"input": sample.input[-1:], "output": sample.output[-1:]}
            shown = "".join(f"\n\n{k}:\n{t[:_LONGEST_TEXT]}" for k, v in texts.items() for t in v)
            for outcome in outcomes.of(result):
                suites[outcome.name].add(outcome._replace(name=result.id), shown)
        gate = stack.enter_context(closing(_Suite(title, "require")))
        for text in run.required:
            why = Requirement.parse(text).unmet(run)
            gate.add(Outcome(text, "failed", why) if why else Outcome(text, "passed"))
        filled = [suite for suite in (gate, *suites.values()) if suite.counts]
        file.write(b'<?xml version="1.0" encoding="utf-8"?>\n')
        file.write(_opening("testsuites", title, sum((s.counts for s in filled), Counter())))
        for suite in filled:
            suite.write_to(file)
        file.write(b"</testsuites>\n")


class _Suite:
    """Its counts stand before its cases, so those wait in a file."""

    def __init__(self, run: str, name: str) -> None:
        self._name, self._classname = name, _xml(f"{run}.{name}")
        self._cases = tempfile.TemporaryFile()  # noqa: SIM115
        self.counts = Counter[str]()

    def add(self, outcome: Outcome, texts: str = "") -> None:
        self.counts[outcome.state] += 1
        case = Element("testcase", classname=self._classname, name=_xml(outcome.name))
        if outcome.state == "skipped":
            SubElement(case, "skipped", message="the check does not apply to this row")
        elif tag := _TAGS.get(outcome.state):
            message = " ".join(outcome.why.split())[:_LONGEST_MESSAGE]
            SubElement(case, tag, message=_xml(message)).text = _xml(outcome.why + texts)
        elif outcome.why:
            SubElement(case, "system-out").text = outcome.why
        self._cases.write(tostring(case, encoding="unicode").encode() + b"\n")

    def write_to(self, file: IO[bytes]) -> None:
        file.write(_opening("testsuite", self._name, self.counts))
        self._cases.seek(0)
        shutil.copyfileobj(self._cases, file)
        file.write(b"</testsuite>\n")

    def close(self) -> None:
        self._cases.close()


def _opening(tag: str, name: str, counts: Counter[str]) -> bytes:
    return (
        f'<{tag} name={quoteattr(_xml(name))} tests="{counts.total()}" '
        f'failures="{counts["failed"]}" errors="{counts["no verdict"]}" '
        f'skipped="{counts["skipped"]}">\n'
    ).encode()


def _xml(text: str) -> str:
    """XML 1.0 cannot hold most control characters, even escaped."""
    return _NOT_XML.sub("\ufffd", text)
