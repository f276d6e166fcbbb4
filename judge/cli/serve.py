"""Serve the judge over HTTP: ratings, runs, and an OpenAI-compatible route through the cache."""

import hashlib
import re
import secrets
import sys
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path

from judge.cli import flags
from judge.cli.status import Exit
from judge.errors import MissingExtra, UsageError
from judge.service.config import TOKEN_NAME, Config, read_config
from judge.service.sockets import listen, url_of

COMMON_FLAGS = "--judge --max-cost --host --port --config --new-token"
DEFAULT_STATE = "judge-runs/service"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the service").add_argument
    add(
        "--host",
        metavar="H",
        default="127.0.0.1",
        help="the address to listen on (default: 127.0.0.1); any but loopback needs tokens",
    )
    add(
        "--port",
        metavar="N",
        type=int,
        default=8000,
        help="the port to listen on (default: 8000); 0 takes a free one",
    )
    add(
        "--config",
        metavar="FILE",
        type=Path,
        help="a file of the judges, rubrics, tokens, budgets and limits",
    )
    add(
        "--state",
        metavar="DIR",
        type=Path,
        default=DEFAULT_STATE,
        help=f"where runs and spending are kept (default: {DEFAULT_STATE})",
    )
    add(
        "--new-token", metavar="NAME", help="print a new token and its lines for --config, and exit"
    )
    flags.add_judge_flags(parser)


def run(arguments: Namespace) -> Exit:
    if arguments.new_token is not None:
        return _new_token(arguments.new_token)
    if not all(map(find_spec, ("fastapi", "fastapi_offline", "uvicorn", "prometheus_client"))):
        raise MissingExtra("`judge serve`", "serve")
    from judge.service.server import serve

    config = read_config(arguments.config) if arguments.config else Config()
    listener = listen(arguments.host, arguments.port, loopback_only=not config.tokens)

    def on_ready(_: object) -> None:
        print(f"{url_of(listener)}/v1", flush=True)
        url = url_of(listener)
        print(f"serving; runs are at {url}/, and the routes at {url}/docs", file=sys.stderr)

    serve(listener, config, flags.judge_settings(arguments), arguments.state, on_ready)
    return Exit.DONE


def _new_token(name: str) -> Exit:
    if not re.fullmatch(TOKEN_NAME, name):
        raise UsageError("--new-token: a name is up to 64 letters, digits, and . _ @ -")
    token = f"judge-{secrets.token_urlsafe(32)}"
    print(f"The token of {name}, which is stored nowhere: {token}", file=sys.stderr)
    print(f'\n[tokens."{name}"]\nsha256 = "{hashlib.sha256(token.encode()).hexdigest()}"')
    return Exit.DONE
