"""A call does not wait for the SDK's types, and the user's own code still finds them."""

import subprocess
import sys

AFTER_A_CALL = """
import sys
from judge import BlockingJudge

with BlockingJudge() as judge:
    judge.rate(input="q", output="a")
assert "openai.types.responses.response" not in sys.modules

import openai
from openai.types import *
from openai.types.chat import ChatCompletion

reply = openai.OpenAI(api_key="k").chat.completions.create(
    model="m", messages=[{"role": "user", "content": "hello"}]
)
assert isinstance(reply, ChatCompletion)
assert isinstance(reply.usage, CompletionUsage)
assert issubclass(openai.types.responses.Response, openai.BaseModel)
assert not hasattr(openai.types, "NoSuchType")
"""


def test_the_sdk_is_whole_after_a_call_that_left_its_types_out(server):
    subprocess.run([sys.executable, "-c", AFTER_A_CALL], check=True)
    assert len(server.calls) == 2
