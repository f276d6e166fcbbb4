"""Whether two answers to a mathematics problem are the same answer."""

import atexit
import json
import re
import subprocess
import sys
import threading
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from importlib import metadata
from pathlib import Path

from judge.errors import CallFailed, MissingExtra, RunStopped

CPU_SECONDS = 10
LONGEST_EXPRESSION = 1000

_UNITS = (
    "degree|cm|mm|km|kg|centimeter|meter|mile|second|minute|hour|day|week|month|year|foot|feet|"
    "inch|yard|unit|cent|dollar|pound|gram|gallon|mph"
)
_CLEAN_UP = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\\\", "\0"),  # a matrix's row break, kept apart from the spacing commands
        (r"(?<=\d)(\{,\}|,\\!\s*)(?=\d{3})", ""),
        (r"\\(left|right|displaystyle)(?![a-z])|\\[!,;: ]|\\?[$%]|~", ""),
        (r"\\[dt]frac", r"\\frac"),
        (r"\^\s*(\\circ|\{\\circ\})|°", ""),
        (r"\\(?:text|textbf|textrm|mbox|mathrm|mathbf)\s*\{([^{}]*)\}", r" \1 "),
        (rf"(?<=[\d}}i])\s*(square |sq\.? |cubic )?({_UNITS})(e?s)?\.?\s*(\^\{{?\d\}}?)?\s*$", ""),
        (r"^\s*[a-zA-Z]\s*=(?=[^=]*$)", ""),
        (r"\\frac\s*(\d)\s*(\d|\{[^{}]*\})", r"\\frac{\1}{\2}"),
        (r"\\frac(\{[^{}]*\})\s*(\d)", r"\\frac\1{\2}"),
        (r"\{(\{[^{}]*\})\}", r"\1"),
        (r"\\sqrt\s*(\w)", r"\\sqrt{\1}"),
        (r"^\s*(\d+) (\d+)/(\d+)\s*$", r"\1\\frac{\2}{\3}"),
        ("\u2212", "-"),
        ("\0", r"\\\\"),
    )
]
_TRAILING_WORDS = re.compile(r"(?<=[\d}])\s*\\(?:text|mbox)\{ [a-z ]+\}(\^\{?\d\}?)?$")
_BASE = re.compile(r"(-?[0-9A-F.]+)\s*_\s*\{?\s*\(?(\w+)\)?\s*\}?")
_WORDS = re.compile(r"\\(?:text|mbox|mathrm)|(?<![\\a-zA-Z])(?![a-z]?[xyz]{2})[a-zA-Z]{3,}")
_SCALE = re.compile("hundred|thousand|illion")
_DECIMAL = re.compile(r"-?(\d{1,3}(,\d{3})+|\d*)(\.\d+)?")
_FRACTION = re.compile(r"(-?)(?:\\frac\{(-?\d+)\}\{(\d+)\}|(\d+)/(\d+))")


def equivalent(answer: str, reference: str) -> bool:
    """Compare two LaTeX or plain answers: as cleaned text, as exact numbers, then by math-verify.

    It may block for `CPU_SECONDS`, and then raises CallFailed: call it through `asyncio.to_thread`.
    """
    left, right = _cleaned(answer), _cleaned(reference)
    if not left or not right:
        return False
    if canonical_answer(answer) == canonical_answer(reference):
        return True
    if max(len(left), len(right)) > LONGEST_EXPRESSION:
        return False
    if _number(left) is not None and _number(right) is not None:
        return False
    if all(re.fullmatch(r"[A-Za-z .']{4,}", side) for side in (left, right)):
        return False  # words, which would be read as products of their letters
    bases = [_BASE.fullmatch(side) for side in (left, right)]
    if bases[0] and bases[1]:  # math-verify drops a number's base
        return bases[0].groups() == bases[1].groups()
    return _symbolically((left, _has_words(answer)), (right, _has_words(reference)))


def _has_words(answer: str) -> bool:
    """Without any, a last letter such as the `t` of `2t` is a variable and no unit."""
    return bool(_WORDS.search(answer))


def canonical_answer(answer: str) -> str:
    """One spelling for answers that plainly agree, such as `0.5` and `\\dfrac12`."""
    cleaned = _cleaned(answer)
    if (number := _number(cleaned)) is not None:
        return str(number)
    text = "".join(cleaned.split())
    if re.fullmatch(r"\([A-Ea-e]\)|[A-Za-z]+", text):
        return text.strip("()").lower()
    return text


def grader() -> str:
    """The name under which a run records this grader. Raises MissingExtra."""
    try:
        return f"math-verify {metadata.version('math-verify')}"
    except metadata.PackageNotFoundError:
        raise MissingExtra("comparing mathematical answers", "math") from None


def _cleaned(answer: str) -> str:
    text = answer.strip().removesuffix(".")
    if len(text) > LONGEST_EXPRESSION:
        return text
    if (words := _TRAILING_WORDS.search(text)) and not _SCALE.search(words[0]):
        text = text[: words.start()]
    for pattern, replacement in _CLEAN_UP:
        text = pattern.sub(replacement, text)
    return text.strip()


def _number(text: str) -> Fraction | None:
    with suppress(ValueError, ZeroDivisionError):
        if _DECIMAL.fullmatch(text):
            return Fraction(text.replace(",", ""))
        if found := _FRACTION.fullmatch(text.replace(" ", "")):
            sign, top, bottom = found[1], found[2] or found[4], found[3] or found[5]
            return Fraction(int(top), int(bottom)) * (-1 if sign else 1)
    return None


class _Worker:
    """SymPy runs in a process of its own, as nothing else can stop it on `9^{9^{9^9}}`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        atexit.register(self.stop)

    def verify(self, answer: tuple[str, bool], reference: tuple[str, bool]) -> bool:
        """Each side is its LaTeX, and whether it may end in a unit."""
        with self._lock:
            process = self._process = self._process or self._start()
            assert process.stdin and process.stdout
            with suppress(BrokenPipeError):
                print(json.dumps([answer, reference, CPU_SECONDS]), file=process.stdin, flush=True)
            if verdict := process.stdout.readline():
                return verdict.strip() == "True"
            self.stop()
        raise CallFailed(
            "undecided", f"comparing the answers took over {CPU_SECONDS} s or all of its memory"
        )

    def _start(self) -> "subprocess.Popen[str]":
        grader()
        process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("equivalence_worker.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            encoding="ascii",
        )
        if not (process.stdout and process.stdout.readline()):
            process.communicate()
            raise RunStopped('math-verify does not load. Try: python -c "import math_verify"')
        return process

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            process.communicate()


_symbolically = lru_cache(maxsize=4096)(_Worker().verify)
