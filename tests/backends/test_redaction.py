import base64
import html
import json
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest

from judge.backends.redaction import scrub
from tests.support.files import read_bytes, rows, write_jsonl
from tests.support.server import Raw

SECRET = "h4x/+é &<'>=rest-of-it"


@pytest.mark.parametrize(
    "encode",
    [
        *(str, quote, quote_plus, html.escape, json.dumps),
        lambda text: quote(quote(text)),
        lambda text: quote(text).lower(),
        lambda text: text.replace("/", "\\/"),
        lambda text: text[:-4],
    ],
)
def test_a_secret_is_removed_however_it_is_escaped(encode):
    assert scrub(f"no: {encode(SECRET)} at all", [SECRET]).replace('"', "") == "no: [key] at all"


def test_a_short_secret_leaves_other_words_whole():
    assert scrub("pw is wrong for upward", ["pw"]) == "[key] is wrong for upward"


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
@pytest.mark.parametrize(
    "address",
    ["//{host}?code=marker99", "//me:marker99@{host}", "//{host}/marker99marker99marker99"],
)
def test_an_error_page_carries_no_part_of_the_url_into_a_run(cli, server, provider, address):
    def page(call):
        echo = f"Cannot POST {call.path} ({call.headers.get('authorization')})"
        return Raw(502, echo.encode(), {"x-should-retry": "false"})

    server.reply = page
    url = "http:" + address.format(host=server.url.removeprefix("http://"))
    flags = ("--judge", f"{provider}:m@1", "--base-url", url, "--out", "run")
    done = cli("score", write_jsonl("p.jsonl", rows(1)), *flags, status=3)
    stored = b"".join(map(read_bytes, Path("run").iterdir())) + (done.out + done.err).encode()
    assert b"Cannot POST" in stored
    assert b"marker99" not in stored and base64.b64encode(b"me:marker99")[:-1] not in stored
