import argparse
import re

import pytest

from judge.cli.main import COMMANDS, build_parser

NAMES = [name for group in COMMANDS.values() for name in group]


def arguments_of(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for child in action.choices.values():
                yield from arguments_of(child)
        else:
            yield action


@pytest.mark.parametrize("command", NAMES)
def test_every_argument_is_explained_under_a_short_usage(cli, command):
    assert [a.dest for a in arguments_of(build_parser(command)) if not a.help] == []
    usage, about, *_ = cli("help", command).out.split("\n\n")
    assert usage.startswith(f"usage: judge {command}") and len(usage) < 100
    assert about.split() == build_parser(command).description.split()


def test_score_comes_first_and_names_its_benchmarks(cli):
    assert cli("--help").out.split("\n  ")[1].startswith("score")
    assert "gsm8k" in cli("score", "--help").out


@pytest.mark.parametrize("command", NAMES)
def test_help_opens_with_a_few_flags_and_lists_each_flag_once(cli, command):
    text = cli("help", command).out
    listed = re.findall(r"^  (--[\w-]+)", text, re.MULTILINE)
    flags = [a.option_strings[0] for a in build_parser(command)._actions[1:] if a.option_strings]
    assert sorted(listed) == sorted(flags)
    opening = next(part for part in text.split("\n\n") if "\n  -" in part)
    assert opening.count("\n  --") <= 8
    assert opening.startswith("common options:") or len(flags) <= 8


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["score"], "usage: judge score PREDS [PREDS ...] [options]"),
        (
            ["score", "p.jsonl", "--benchmark=bbh"],
            "unknown flag --benchmark. Did you mean --bench?",
        ),
        (["score", "p.jsonl", "--field", "input=My", "question"], "goes in quotes"),
        (["cache", "prune", "--older", "3"], "Did you mean --older-than?"),
        (["plan"], "(--detect D | --budget VOTES)"),
        (["export", "run"], "an --out that ends in .csv"),
    ],
)
def test_a_wrong_command_line_says_what_to_type(cli, words, message):
    said = cli(*words, status=2).err
    assert said.startswith("error: ") and message in said and said.count("\n") <= 3
