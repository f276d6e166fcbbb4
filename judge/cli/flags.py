"""Flags that several commands share."""

import json
import os
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from judge.jsontext import Json
from judge.stats.amounts import Amount

if TYPE_CHECKING:  # commands that run nothing start sooner without it
    from judge.runs.options.base import Flag


def pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise ArgumentTypeError(f"expected KEY=VALUE, not {text!r}")
    return key.strip(), value


def criterion(text: str) -> tuple[str, str]:
    name, equals, wording = text.partition("=")
    if not equals or len(name.split()) != 1:
        raise ArgumentTypeError(f"expected NAME=TEXT, as in 'tone=It is polite', not {text!r}")
    return name.strip(), wording


def typed_pair(text: str) -> tuple[str, Any]:
    """The value is JSON where it reads as JSON, and text otherwise."""
    key, value = pair(text)
    try:
        return key, json.loads(value, parse_constant=str)
    except ValueError:
        return key, value


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"expected a whole number from 1 up, not {text!r}")
    return int(text)


def amount(text: str) -> Amount:
    parsed: Amount = _parsed_with(Amount.parse, text)
    return parsed


def add_cache_flag(parser: Any) -> None:
    parser.add_argument(
        "--cache",
        metavar="DIR|BUNDLE|URL",
        help="where replies are cached (default: judge/calls in your cache folder)",
    )


def add_json_flag(parser: Any) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_dry_run_flag(parser: Any) -> None:
    about = "check the input and print the price, without making a call"
    parser.add_argument("--dry-run", action="store_true", help=about)


def add_dataset_flags(parser: ArgumentParser) -> None:
    """For commands that read questions without predictions."""
    parser.add_argument("--bench", metavar="NAME", help="read DATA as this benchmark's data")
    for flag, form, about in (
        ("--field", "ROLE=COLUMN", "which column holds the id, input or reference"),
        ("--option", "KEY=VALUE", "a setting of the benchmark"),
    ):
        parser.add_argument(flag, metavar=form, type=pair, action="append", default=[], help=about)


def add_task_flags(group: Any) -> None:
    add = group.add_argument
    add(
        "--bench", metavar="NAME", help="score as this benchmark does, with its prompts and metrics"
    )
    add(
        "--rubric",
        metavar="NAME|FILE",
        action="append",
        help="the judge's prompt, built in or your own; repeat it for several "
        "(default: quality, from 1 to 10, or pairwise with a baseline)",
    )
    add("--baseline", metavar="FILE", help="another model's answers, to compare pair by pair")
    add("--data", metavar="PATH", help="a benchmark's data, or questions to join by id")
    add("--prompts", metavar="PATH", help="a benchmark's official prompt file")
    about = "whether a model's thinking is left out of its answer (default: strip)"
    add("--thinking", choices=("strip", "keep"), help=about)
    about = "a folder or an address, beside the data's own folder, that images may come from"
    add("--images-from", metavar="DIR|URL", action="append", help=about)
    for flag, form, about in (
        ("--field", "ROLE=COLUMN", "which column holds the id, input, output, reference, ..."),
        ("--option", "KEY=VALUE", "a setting of the rubric or the benchmark"),
    ):
        add(flag, metavar=form, type=pair, action="append", default=[], help=about)


def task_arguments(arguments: Namespace) -> Json:
    """The keyword arguments of `Judge.score`, from the flags of `add_task_flags`."""
    names = ("bench", "rubric", "baseline", "data", "prompts", "thinking", "images_from")
    pairs = {"fields": dict(arguments.field), "options": dict(arguments.option)}
    return {name: getattr(arguments, name) for name in names} | pairs


def add_check_flags(group: Any) -> None:
    add = group.add_argument
    add(
        "--checks",
        metavar="FILE",
        action="append",
        default=[],
        help="a TOML, YAML or JSON file of checks that each answer must pass",
    )
    add(
        "--criterion",
        metavar="NAME=TEXT",
        type=criterion,
        action="append",
        default=[],
        help="a check that the judge passes or fails, in your own words; repeat it for more",
    )


def checks_argument(arguments: Namespace) -> list[Any]:
    """The `checks` of `Judge.score`, from the flags of `add_check_flags`."""
    return [*arguments.checks, *({name: text} for name, text in arguments.criterion)]


def add_judge_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the judge").add_argument
    add(
        "--judge",
        metavar="SPEC",
        help="the model that judges: openai:MODEL (or anthropic:, gemini:, azure:, vertex:, "
        "bedrock:, hf:), a name from judge.toml, or local-3b, which needs no key "
        "(default: an OpenAI model if there is a key, else the small model `local`)",
    )
    add("--base-url", metavar="URL", help="the address of an OpenAI-compatible server")
    add("--temperature", metavar="T", help="a number, or 'unset' to send none (default: 0)")
    add("--system-prompt", metavar="TEXT", help="use this in place of the rubric's system message")
    add(
        "--max-tokens",
        metavar="N",
        type=positive,
        help="the most tokens in each of the judge's replies",
    )
    add(
        "--param",
        metavar="KEY=VALUE",
        type=typed_pair,
        action="append",
        default=[],
        help="a further request field, such as reasoning_effort=low",
    )
    add(
        "--weighted",
        action=BooleanOptionalAction,
        help="take the expected score over the verdict's probabilities (default: local judges do)",
    )
    add(
        "--repeats",
        metavar="N|auto",
        type=_repeats,
        help="judge each row N times and average; auto votes again while the winner is in doubt",
    )
    add_call_flags(parser)


def add_run_option_flags(parser: ArgumentParser, flags: Iterable["Flag"]) -> None:
    group = parser.add_argument_group("panels, labels, trials and early stopping")
    for flag in flags:
        group.add_argument(
            f"--{flag.name.replace('_', '-')}",
            metavar=flag.metavar,
            help=flag.help.replace("%", "%%"),
            type=partial(_parsed_with, flag.parse),
            action="append" if flag.repeatable else "store",
        )


def _repeats(text: str) -> int | str:
    return text if text == "auto" else positive(text)


def _parsed_with(parse: Callable[[str], Any], text: str) -> Any:
    try:
        return parse(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def add_call_flags(parser: ArgumentParser) -> None:
    calls = parser.add_argument_group("calls, cache and cost")
    add_cache_flag(calls)
    add = calls.add_argument
    add(
        "--settings",
        metavar="FILE",
        help="your own settings file, which may name keys and commands",
    )
    add(
        "--key-command",
        metavar="COMMAND",
        help="a command that prints the API key; it is run again when the key expires",
    )
    add(
        "--header",
        metavar="NAME=VALUE",
        type=pair,
        action="append",
        default=[],
        help="a further HTTP header",
    )
    add(
        "--offline",
        action="store_true",
        default=None,
        help="use cached replies only, and make no call",
    )
    add(
        "--concurrency",
        metavar="N",
        type=positive,
        help="the most calls in flight (default: found as it runs)",
    )
    add("--timeout", metavar="SECONDS", type=float, help="the deadline of each call (default: 300)")
    add("--device", metavar="NAME", help="for a local model: cpu, mps, cuda:N[,...] or split")
    add("--rpm", metavar="N", type=positive, help="requests a minute (default: find the limit)")
    add("--tpm", metavar="N", type=positive, help="tokens a minute (default: find the limit)")
    add("--max-cost", metavar="USD", type=float, help="stop before spending more than this")
    add("--price", metavar="IN,OUT", help="the model's dollars a million input and output tokens")
    add(
        "--share",
        metavar="NAME",
        help="share --max-cost, --rpm and --tpm with the runs of this name on a cache server",
    )
    add_ray_flag(calls)


def add_ray_flag(parser: Any) -> None:
    parser.add_argument(
        "--ray",
        metavar="ADDRESS",
        nargs="?",
        const=os.environ.get("RAY_ADDRESS") or "local",
        help="work on a Ray cluster (default: RAY_ADDRESS, else start one here)",
    )


def judge_settings(arguments: Namespace) -> Json:
    """The keyword arguments of `Judge`, from the flags of `add_judge_flags`."""
    names = (
        "judge",
        "base_url",
        "temperature",
        "system_prompt",
        "max_tokens",
        "weighted",
        "repeats",
    )
    own = {name: getattr(arguments, name) for name in names} | {"params": dict(arguments.param)}
    return own | call_settings(arguments)


def call_settings(arguments: Namespace) -> Json:
    """Those from the flags of `add_call_flags`."""
    names = (
        "cache",
        "offline",
        "concurrency",
        "timeout",
        "device",
        "rpm",
        "tpm",
        "max_cost",
        "price",
        "share",
        "ray",
        "key_command",
    )
    renamed = {"settings_file": arguments.settings, "headers": dict(arguments.header) or None}
    return {name: getattr(arguments, name) for name in names} | renamed
