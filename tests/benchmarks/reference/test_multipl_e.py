"""Real toolchains in the real sandbox. The problems are made up, in MultiPL-E's form."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.files import need, read_jsonl, write_jsonl

# The tool, the prompt, the tests, a completion of the prompt, and the code of a chat reply.
PROBLEMS = {
    "js": (
        "node",
        "// Double n\nfunction twice(n){\n",
        "const assert = require('node:assert');\n\nfunction test() {\n"
        "  assert.deepEqual(twice(2),4);\n}\n\ntest();",
        "  return 2 * n;\n}",
        "function twice(n) {\n  return 2 * n;\n}",
    ),
    "cpp": (
        "g++",
        "#include<assert.h>\n// Double n\nlong twice(long n) {\n",
        "}\nint main() {\n    auto candidate = twice;\n    assert(candidate((2)) == (4));\n}\n",
        "    return 2 * n;",
        "long twice(long n) {\n    return 2 * n;\n}\n\nint main() { twice(1); }",
    ),
    "java": (
        "javac",
        "import java.util.*;\nimport org.javatuples.*;\nclass Problem {\n    // Double n\n"
        "    public static long twice(long n) {\n",
        "    }\n    public static void main(String[] args) {\n"
        "    assert(twice((2l)) == (4l));\n    }\n\n}\n",
        "        return 2 * n;",
        "import java.math.*;\npublic class Solution {\n    public static long twice(long n) {\n"
        "        return 2 * Pair.with(n, n).getValue0();\n    }\n"
        "    public static void main(String[] a) {}\n}",
    ),
    "rs": (
        "rustc",
        "use std::collections::HashMap;\n\n/// Double n\nfn twice(n: isize) -> isize {\n",
        "}\n\nfn main() {\n    let candidate = twice;\n    assert_eq!(candidate(2), 4);\n}\n",
        "    2 * n",
        "use std::collections::HashMap;\nfn twice(n: isize) -> isize {\n    2 * n\n}\nfn main() {}",
    ),
    "sh": (
        "bc",
        "#!/bin/bash\n# Double $1\ntwice() {\n",
        '}\n\ncandidate() {\n    twice "$@"\n}\n\nset -e\nrun_test() {\n'
        '    [[ $(candidate "2") = "4" ]]\n}\n\nrun_test',
        '    echo "2 * $1" | bc',
        "twice() {\n    echo $(( 2 * $1 ))\n}",
    ),
    "pl": (
        "perl",
        "# Double n\nsub twice {\n    my($n) = @_;\n",
        "use Test::Deep;\nsub testhumaneval {\n    if(!eq_deeply(twice(2),4)) { exit 1; }\n}\n"
        "testhumaneval();",
        "    return 2 * $n;\n}",
        "sub twice {\n    return 2 * $_[0];\n}",
    ),
}


def samples(language, *completions):
    tool, prompt, tests, *_ = PROBLEMS[language]
    need(shutil.which(tool) and shutil.which("bwrap"), f"needs {tool} and bubblewrap")
    row = {"name": "p", "language": language, "prompt": prompt, "tests": tests}
    return write_jsonl("samples.jsonl", [row | {"completions": list(completions)}])


def results(cli, language, *completions, flags=()):
    cli("score", samples(language, *completions), "--bench", "multipl-e", "--out", "run", *flags)
    return [row["detail"]["result"] for row in read_jsonl("run/results.jsonl")]


@pytest.mark.parametrize("language", PROBLEMS)
def test_a_completion_and_a_chat_reply_pass_and_a_wrong_one_fails(cli, language):
    *_, body, whole = PROBLEMS[language]
    got = results(cli, language, body, f"Here:\n```\n{whole}\n```", body.replace("2 *", "3 *"))
    assert got[:2] == ["passed", "passed"]
    assert got[2].startswith("failed") and "compile" not in got[2]


def test_limits_and_early_exits(cli):
    Path("private.txt").write_text("4")
    cases = {
        "echo 4\n}\nexit 0\nother() { :": "failed: an exit before the tests had ended",
        "sleep 30": "timed out",
        "while :; do :; done": "timed out",
        "for n in {1..300}; do sleep 30 & done; wait": "failed: too many processes or threads",
        "yes >&2": "failed: too much output",
        f"cat {os.path.abspath('private.txt')}": "failed: exit status 1",
    }
    closed = [f"{case}\n" for case in cases]
    assert results(cli, "sh", *closed, flags=["--option", "timeout=2"]) == list(cases.values())
    cli("replay", "run")


def test_a_missing_toolchain_is_not_a_wrong_answer(cli, monkeypatch, tmp_path):
    path = samples("rs", "2 * n")
    monkeypatch.setenv("PATH", str(tmp_path))
    error = cli("score", path, "--bench", "multipl-e", status=2).err
    assert "rustc is not installed" in error and not Path("judge-runs").exists()


def test_generating_from_a_folder_of_languages(cli, server):
    Path("data").mkdir()
    for language in ("js", "sh"):
        _, prompt, tests, *_ = PROBLEMS[language]
        row = {"name": "p", "language": language, "prompt": prompt, "tests": tests}
        write_jsonl(f"data/humaneval-{language}.jsonl", [row | {"stop_tokens": ["\n}"]}])
    server.reply = f"```bash\n{PROBLEMS['sh'][-1]}\n```"
    flags = ["--bench", "multipl-e", "--data", "data"]
    generate = ["generate", "--model", "openai:m@1", *flags, "--out", "made.jsonl"]
    assert "several languages" in cli(*generate, status=2).err
    cli(*generate, "--option", "language=sh")
    got = cli("score", "made.jsonl", *flags, "--option", "language=sh", "--json").json
    assert got["counts"]["passed"] == 1


def test_humaneval_plus_counts_its_further_inputs(cli):
    problem = {"task_id": "t", "prompt": "def half(n):\n", "entry_point": "half", "atol": 0}
    problem |= {"canonical_solution": "    return n / 2\n", "test": "def check(f): pass"}
    write_jsonl("plus.jsonl", [problem | {"base_input": [[4]], "plus_input": [[3], [-1]]}])
    bodies = ["    return n * 0.5 + 1e-9", "    return n // 2"]
    write_jsonl("s.jsonl", [{"task_id": "t", "completion": body} for body in bodies])
    cli("score", "s.jsonl", "--bench", "humaneval", "--data", "plus.jsonl", "--out", "run")
    assert [row["scores"]["pass@1"] for row in read_jsonl("run/results.jsonl")] == [1, 0]
