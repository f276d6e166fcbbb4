"""Keys that renew, the clouds' sign-in, headers and proxies."""

import json
import ssl
import sys
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

from judge import BlockingJudge
from judge.backends.base import Transient
from judge.errors import RequestRejected
from tests.support.providers import in_its_format, send, write_rows
from tests.support.server import Raw, Server, error

SPECS = ["openai:m", "azure:m", "anthropic:m", "gemini:m", "vertex:m", "bedrock:m"]


def key_of(call):
    return call.headers.get("x-goog-api-key") or call.headers["authorization"].split()[-1]


@pytest.fixture(autouse=True)
def project(monkeypatch):
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "acme")


@pytest.mark.parametrize("spec", SPECS)
def test_a_key_that_expires_is_renewed_once_for_all_calls(server, spec):
    numbers, answered = count(1), count()

    def reply(call):
        expired = key_of(call) == "token-1" and next(answered) >= 3
        return error(401, message="expired") if expired else in_its_format(call)

    server.reply = reply
    with BlockingJudge(
        spec, base_url=server.url, api_key=lambda: f"token-{next(numbers)}", headers={"X-Team": "7"}
    ) as judge:
        assert judge.score(write_rows(8)).scored == 8
    assert next(numbers) == 3 and {call.headers["x-team"] for call in server.calls} == {"7"}


def test_a_command_is_asked_twice_and_its_key_is_never_shown(cli, server):
    Path("key.py").write_text("open('asked', 'a').write('x'); print('s3cret-t0ken')")
    server.reply = lambda call: error(401, message=f"{key_of(call)} is bad")
    done = cli("score", write_rows(4), "--key-command", f'"{sys.executable}" key.py', status=2)
    assert Path("asked").read_text() == "xx" and "[key] is bad" in done.err
    assert "status 7" in cli("score", "rows.jsonl", "--key-command", "exit 7", status=2).err


async def test_vertex_signs_in_with_a_service_account(server, monkeypatch):
    from cryptography.hazmat.primitives import serialization as formats
    from cryptography.hazmat.primitives.asymmetric import rsa

    pem = rsa.generate_private_key(65537, 2048).private_bytes(
        formats.Encoding.PEM, formats.PrivateFormat.PKCS8, formats.NoEncryption()
    )
    account = {"type": "service_account", "project_id": "from-file", "private_key": pem.decode()}
    account |= {"client_email": "judge@example.com", "token_uri": f"{server.url}/token"}
    Path("account.json").write_text(json.dumps(account))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "account.json")
    monkeypatch.delenv("GOOGLE_CLOUD_PROJECT")
    answer = server.answer

    def with_tokens(path, headers, raw):
        if path.endswith("/token") and b"assertion=" in raw:
            return Raw(200, {"access_token": "from-google", "expires_in": 3600})
        return answer(path, headers, raw) if "models" in path else Raw(404)

    server.answer, server.reply = with_tokens, in_its_format
    await send("vertex:gemini-2.5-pro", server.url, connection={"timeout": 30})
    assert key_of(server.calls[0]) == "from-google" and "/from-file/" in server.calls[0].path


async def test_bedrock_is_sent_the_signature_that_botocore_sends(server, monkeypatch):
    import botocore.auth
    import botocore.session

    Path("aws").write_text(
        "[default]\naws_access_key_id=AKID\naws_secret_access_key=s3cret\nregion=eu-west-1"
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", "aws")
    now = botocore.auth.get_current_datetime()
    monkeypatch.setattr(botocore.auth, "get_current_datetime", lambda: now)
    server.reply = in_its_format
    model = "arn:aws:bedrock:eu-west-1:1:application-inference-profile/a1"
    await send(f"bedrock:{model}", server.url, connection={"timeout": 30})
    client = botocore.session.get_session().create_client(
        "bedrock-runtime", endpoint_url=server.url
    )
    client.converse(modelId=model, **server.calls[0].body)
    ours, theirs = server.calls
    assert "/eu-west-1/bedrock/aws4_request" in ours.headers["authorization"]
    assert (ours.path, ours.headers["authorization"]) == (
        theirs.path,
        theirs.headers["authorization"],
    )


@pytest.mark.parametrize("spec", ["openai:m", "anthropic:m"])
async def test_proxies_and_a_query_in_the_base_url(server, monkeypatch, spec):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setenv("ALL_PROXY", server.url.replace("http", "socks5").removesuffix("/v1"))
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: 7")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: 7")
    server.reply = in_its_format
    with pytest.raises(RequestRejected, match="SOCKS"):
        await send(spec, server.url)
    monkeypatch.setenv("NO_PROXY", "fd00::/8,[::1],127.0.0.1")
    await send(spec, f"{server.url}?api-version=1")
    (call,) = server.calls
    assert call.path in ("/v1/messages?api-version=1", "/v1/chat/completions?api-version=1")
    assert call.headers["x-team"] == "7"


@pytest.mark.parametrize("spec", SPECS)
async def test_a_companys_ca_and_proxy_serve_every_provider(server, monkeypatch, spec):
    import trustme

    for name in ("no_proxy", "NO_PROXY", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY"):
        monkeypatch.delenv(name, raising=False)
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path("ca.pem")
    with closing(Server(context)) as secure:
        secure.reply = server.reply = in_its_format
        with pytest.raises(Transient, match="SSL_CERT_FILE"):
            await send(spec, secure.url)
        monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
        assert (await send(spec, secure.url)).text == "Rating: [[7]]"
        monkeypatch.setenv("http_proxy", server.url.removesuffix("/v1"))
        plain = secure.url.replace("https", "http")
        await send(spec, plain)
    assert server.calls[0].path.startswith(plain.removesuffix("/v1"))
