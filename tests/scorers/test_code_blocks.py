import pytest

from judge.scorers.code_blocks import fenced_code

DOUBLE = "def double(x):\n    return 2 * x\n"
SCALED = "def double(x):\n    return math.floor(K * x)\n"


@pytest.mark.parametrize(
    "reply",
    [
        f"Here it is: ```python\n{DOUBLE}```",
        f"```python\n{DOUBLE.rstrip()}```\nThat is all.",
        f"```python\n{DOUBLE}``` That is all.",
        f"~~~py\n{DOUBLE}~~~",
        f'```Python title="a.py"\n{DOUBLE}```',
        f"[PYTHON]\n{DOUBLE}[/PYTHON]",
        "Use ```def double(x): return 2 * x``` for it.",
        f"Here is the function:\n\n{DOUBLE}\nIt doubles x.",
        '````python\ndef double(x):\n    """\n```\n    """\n    return 2 * x\n````',
        '```python\ndef double(x):\n    """\n    ```\n    ```\n    """\n    return 2 * x\n```',
        "1. Write:\n   ```python\n   def double(x):\n       return 2 * x\n   ```",
        f"```python\nimport math\nK = 2\n```\n```python\n{SCALED}```",
        f"```python\n{SCALED}```\nwith\n```python\nimport math\nK = 2\nprint(double(1))\n```",
        f"```py\nJ = 1\n```\n```\nimport math\nK = J + 1\ny = double(1)\n```\n```py\n{SCALED}```",
        f"```bash\nls\n```\n```python\n{DOUBLE}```\n```python\nassert double(1) == 3\n```",
    ],
)
def test_the_program_in_a_chat_reply(reply):
    names = {}
    exec(fenced_code(reply, "double"), names)
    assert names["double"](2) == 4


def test_bare_code_is_left_as_it_is():
    assert fenced_code(DOUBLE, "double") is None
    assert fenced_code("    return '```'\n", "double") is None
    assert fenced_code("    return 2 * x\n```\nDone.", "double") == "    return 2 * x\n"
