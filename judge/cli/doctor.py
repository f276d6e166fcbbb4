"""Try a judge with a few tiny calls before a run. The output holds no secret."""

from argparse import ArgumentParser, Namespace

from judge.api import Judge
from judge.cli import flags
from judge.cli.output import print_json, print_parts
from judge.cli.parser import leave_out
from judge.cli.runner import run_with
from judge.cli.status import Exit
from judge.errors import counted
from judge.jsontext import Json

COMMON_FLAGS = "--judge --base-url"


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_json_flag(parser)
    flags.add_judge_flags(parser)
    leave_out(parser, "--system-prompt", "--weighted", "--repeats", "--offline")
    leave_out(parser, "--concurrency", "--rpm", "--tpm", "--share", "--ray")


def run(arguments: Namespace) -> Exit:
    judge = Judge(**flags.judge_settings(arguments))
    report = run_with(judge, judge.doctor)
    if arguments.json:
        print_json(report)
    else:
        print_parts(_parts(report))
    return Exit.DONE if report["checks"]["call"]["works"] else Exit.USAGE


def _parts(report: Json) -> list[str]:
    price, cost = report["price"], report["cost_usd"]
    sent = [f"{name} {'unset' if v is None else v}" for name, v in report["sent"].items()]
    facts = {
        "judge": report["judge"],
        "server": report["server"],
        "key": report["key"],
        "sent": ", ".join([*sent, *report["params"]]),
        "answered by": report["served_model"],
        "price": price and f"${price['input']:g} in, ${price['output']:g} out a million tokens",
    }
    checks = [
        f"{name.replace('_', '-')}: {'yes' if check['works'] else 'no'} ({check['detail']})"
        for name, check in report["checks"].items()
    ]
    advice = ["settings to use:", *(f"  {line}" for line in report["advice"])]
    versions = ", ".join(f"{name} {number}" for name, number in report["versions"].items())
    spent = "cost unknown" if cost is None else f"${cost:.4f}"
    return [
        "\n".join(f"{name}: {value}" for name, value in facts.items() if value),
        "\n".join(checks),
        "\n".join(advice) if report["advice"] else "",
        f"{counted(report['calls_made'], 'call')} answered, {spent}\n"
        f"{versions}; {report['platform']}",
    ]
