"""`multipl-e`: HumanEval and MBPP, translated into other languages."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from judge.backends.sandbox.backend import spec_of
from judge.backends.sandbox.isolation import SANDBOX
from judge.backends.sandbox.languages import END_MARK
from judge.backends.sandbox.toolchains import LANGUAGES
from judge.benchmarks.base import Setup
from judge.benchmarks.common.prompt_format import Sampling
from judge.benchmarks.reference import programs
from judge.benchmarks.reference.loader import Loaded
from judge.benchmarks.reference.rows import REFERENCE_ROLES, files_in, folder_of
from judge.errors import UsageError, unknown
from judge.inputs.columns import Columns
from judge.inputs.rows import Row, Source, read_rows
from judge.scorers.code_blocks import fenced_blocks
from judge.types import Sample


class _Syntax(NamedTuple):
    fence: str
    say: str
    """The statement that prints a text."""
    braces: int = 0
    """How many closing braces follow the last statement of the tests."""


_SYNTAX = {
    "js": _Syntax("javascript", 'console.log("%s");'),
    "cpp": _Syntax("cpp", 'std::puts("%s");', 1),
    "java": _Syntax("java", 'System.out.println("%s");', 2),
    "rs": _Syntax("rust", 'println!("%s");', 1),
    "sh": _Syntax("bash", 'ended=$?; echo "%s"; exit $ended'),
    "pl": _Syntax("perl", 'print "%s";'),
}
_FUNCTION = re.compile(r"sub (\w+)|(\w+)\s*\([^\n]*\{\s*$", re.MULTILINE)


class Options(programs.Options):
    timeout: Annotated[float, Field(gt=0, le=3600)] = 15
    language: str | None = None
    """Which of a folder's languages to take."""
    problems: Literal["humaneval", "mbpp"] = "humaneval"


class Problems(programs.Problems):
    Options = Options
    download = "multipl-e"
    private = frozenset({"tests"})
    roles = {**REFERENCE_ROLES, "id": ("id name",), "input": ("input prompt",)}
    language: str | None = None

    def data_rows(self, source: Source, columns: Columns) -> Iterator[Row]:
        name = f"{self.options.problems}-{self.options.language or '*'}"
        patterns = f"{name}/*.parquet", f"{name}.jsonl", f"{name}-reworded.jsonl", "test*.parquet"
        files = files_in(source, *patterns)
        if folder_of(source) and len(files) > 1 and not self.options.language:
            raise UsageError(f"{source} holds several languages. Choose with --option language=js")
        for file in files:
            yield from read_rows(file, columns.expected)

    def complete(self, question: Sample, gold: Any) -> None:
        if not (question.input and isinstance(question.metadata.get("tests"), str)):
            hint = ". Give the problems with --data PATH" if self.data is None else ""
            raise ValueError(f"the problem has no `prompt` and `tests`{hint}")
        language = str(question.metadata.get("language") or self.options.language)
        if language not in LANGUAGES:
            raise ValueError(unknown("language", language, LANGUAGES))
        self.language = self.language or self.options.language or language
        if language != self.language:
            raise ValueError(f"it is in {language}, and a run is of one language: {self.language}")
        question.metadata["language"] = language

    def prompt(self, question: Sample) -> str:
        language = question.metadata["language"]
        return (
            f"Write this {LANGUAGES[language].title} function in full, in one fenced code block."
            f"\n\n```{_SYNTAX[language].fence}\n{question.input[0].strip()}\n```"
        )

    def plain_prompt(self, question: Sample) -> str:
        return question.input[0]

    def sampling(self, question: Sample) -> Sampling:
        return Sampling(stop=tuple(question.metadata.get("stop_tokens") or ()))


class MultiPLE(programs.Executed):
    name = "multipl-e"
    prompt_format = Problems
    counts = {"pass@1": "passed", "timed_out": "timed_out"}

    @classmethod
    def adjust(cls, setup: Setup, dataset: Any, loaded: Loaded) -> Setup:
        spec = spec_of(dataset.language, confined=dataset.options.sandbox == "on")
        return replace(super().adjust(setup, dataset, loaded), models={SANDBOX: spec})

    def code_in(self, reply: str, problem: Sample) -> str | None:
        before, fenced = fenced_blocks(reply)
        if before[:1] in (" ", "\t") and before.strip():
            return before  # a base model's code, and then the fence that it took to be open
        blocks = [block.code for block in fenced]
        whole = [block for block in blocks if _definition(problem).search(block)]
        return whole[-1] if whole else next(iter(blocks), None)

    def program(self, problem: Sample, completion: str, code: str | None) -> str:
        head, tests = problem.input[0], problem.metadata["tests"]
        if self.options.official:
            return f"{head}{completion}\n{tests}"
        language, code = problem.metadata["language"], completion if code is None else code
        tests = _with_end_mark(tests, _SYNTAX[language])
        # Where the tests begin by closing the function, a completion must leave it open.
        closed = re.sub(r"\A\s*\}", "", tests)
        if _definition(problem).search(code):
            program = f"{_whole_function(head, code, language)}\n{closed}"
        else:
            program = f"{head}{code}\n{closed if _closes_a_brace(code) else tests}"
        return f"#include <cstdio>\n{program}" if language == "cpp" else program


def _signature(head: str) -> re.Match[str] | None:
    """The prompt ends with the opening of the function that is asked for."""
    return next(reversed(list(_FUNCTION.finditer(head))), None)


def _definition(problem: Sample) -> re.Pattern[str]:
    found = _signature(problem.input[0])
    name = (found[1] or found[2]) if found else "(?!)"
    keyword = rf"(?:sub|function|fn) +{name}\b|(?:const|let|var) +{name} *="
    typed = (
        rf"(?!(?:if|for|while|return|else|match)\b)(?:[\w:<>,&*\[\] ]+[ &*])?{name} *\([^;\n]*\)"
    )
    return re.compile(rf"(?m)^[ \t]*+(?:(?:pub )?(?:{keyword})|{typed}[\w\s]*\{{)")


def _closes_a_brace(body: str) -> bool:
    bare = re.sub(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|//.*""", "", body)
    return bare.count("}") > bare.count("{")


def _whole_function(head: str, code: str, language: str) -> str:
    """The prompt's imports, and then a reply's code, without the class or the `main` it may add."""
    signature = _signature(head)
    before = head[: head.rfind("\n", 0, signature.start() if signature else 0) + 1]
    code = re.sub(r"\b(int|fn|void) main *\(", r"\1 unused_main(", code)
    if language == "java":
        imports = re.findall(r"(?m)^import .*\n", code)
        code = re.sub(r"(?m)^(import|package) .*\n", "", code)
        code = re.sub(r"(?ms)^(?:public )?(?:final )?class \w+\s*\{(.*)\}\s*\Z", r"\1", code)
        return "".join(imports) + before + code
    repeated = set(code.splitlines())  # Rust refuses an import that is given twice
    return "".join(f"{line}\n" for line in before.splitlines() if line not in repeated) + code


def _with_end_mark(tests: str, syntax: _Syntax) -> str:
    statements, *closing = tests.rsplit("}", syntax.braces)
    return "}".join([f"{statements}\n{syntax.say % END_MARK}\n", *closing])
