"""Put a benchmark's questions to a model, and write its answers as a predictions file."""

import shlex
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from judge.api import Judge
from judge.cli import flags
from judge.cli.dry_run import print_estimate
from judge.cli.output import print_json
from judge.cli.run_text import describe_usage
from judge.cli.runner import progress_bar, run_with
from judge.cli.status import Exit, complain, printable
from judge.errors import counted, some
from judge.files import read_text
from judge.runs.generation.arguments import GenerateArguments
from judge.runs.generation.predictions import Generation

COMMON_FLAGS = "--model --bench --data --limit --dry-run --out"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the questions").add_argument
    add(
        "--bench",
        metavar="NAME",
        help="the benchmark to ask (default: the rows of --data, as they stand)",
    )
    add("--data", metavar="PATH", help="the benchmark's data, or your own questions")
    for flag, form, about in (
        ("--field", "ROLE=COLUMN", "which column holds the id, input, reference, ..."),
        ("--option", "KEY=VALUE", "a setting of the benchmark, such as mode=cot"),
    ):
        add(flag, metavar=form, type=flags.pair, action="append", default=[], help=about)
    add(
        "--limit",
        metavar="N",
        type=flags.positive,
        help="ask only N questions, spread over the tasks",
    )

    add = parser.add_argument_group("the prompts").add_argument
    add(
        "--shots",
        metavar="N",
        type=int,
        help="show N solved examples first (default: the benchmark's number)",
    )
    add(
        "--examples",
        metavar="FILE",
        help="a file of solved examples (default: the benchmark's own)",
    )
    add("--template", metavar="FILE", help="your own wording, with {{ input }} or {{ prompt }}")
    add(
        "--samples",
        metavar="N",
        type=flags.positive,
        default=1,
        help="write N answers to each question",
    )
    add("--likelihood", action="store_true", help="take the likeliest option as the answer")
    add("--no-chat", action="store_true", help="give a base model plain text to continue")

    add = parser.add_argument_group("the model").add_argument
    add(
        "--model",
        metavar="SPEC",
        required=True,
        help="the model that answers, such as openai:MODEL or hf:FOLDER",
    )
    add("--base-url", metavar="URL", help="an OpenAI-compatible server")
    add("--temperature", metavar="T", help="a number, or 'unset' (default: the benchmark's)")
    add("--system-prompt", metavar="TEXT", help="said to the model before each question")
    add(
        "--max-tokens",
        metavar="N",
        type=flags.positive,
        help="the limit on each answer (default: the benchmark's)",
    )
    about = "a further request field, such as top_p=0.95"
    add(
        "--param",
        metavar="KEY=VALUE",
        type=flags.typed_pair,
        action="append",
        default=[],
        help=about,
    )
    flags.add_call_flags(parser)

    outcome = parser.add_argument_group("the outcome")
    outcome.add_argument(
        "--out",
        metavar="FILE",
        help="the file of answers (default: judge-runs/MODEL-BENCH-HASH.jsonl)",
    )
    flags.add_dry_run_flag(outcome)
    flags.add_json_flag(outcome)


def run(arguments: Namespace) -> Exit:
    # --price belongs to the Judge's own model, so that model is then the evaluated one.
    priced = arguments.model if arguments.price else None
    judge = Judge(priced, base_url=arguments.base_url, **flags.call_settings(arguments))
    template = arguments.template and read_text(Path(arguments.template).expanduser())
    asked: GenerateArguments = {
        "bench": arguments.bench,
        "data": arguments.data,
        "fields": dict(arguments.field),
        "options": dict(arguments.option),
        "limit": arguments.limit,
        "shots": arguments.shots,
        "examples": arguments.examples,
        "template": template,
        "samples": arguments.samples,
        "likelihood": arguments.likelihood,
        "chat": not arguments.no_chat,
        "temperature": arguments.temperature,
        "system_prompt": arguments.system_prompt,
        "max_tokens": arguments.max_tokens,
        "params": dict(arguments.param),
        "out": arguments.out,
    }
    if arguments.dry_run:
        estimate = run_with(judge, lambda: judge.estimate_generation(arguments.model, **asked))
        print_estimate(estimate, as_json=arguments.json)
        return Exit.DONE
    with progress_bar("generating") as on_progress:
        asked["on_progress"] = on_progress
        made = run_with(judge, lambda: judge.generate(arguments.model, **asked))
    causes = Counter(failure.cause for failure in made.failures.values())
    if arguments.json:
        counts = {"rows": made.rows, "failed": len(made.failures), "cut_off": made.cut_off}
        print_json(
            {
                "format": 1,
                "path": str(made.path),
                **counts,
                "failures": dict(causes),
                "usage": asdict(made.usage),
            }
        )
    else:
        print(printable(_describe(made, arguments)))
    sys.stdout.flush()
    for cause, count in causes.items():
        lost = {id_: f for id_, f in made.failures.items() if f.cause == cause}
        why = next(iter(lost.values())).message
        complain(
            f"incomplete: {counted(count, 'row')} with no answer ({some(sorted(lost))}): {why}"
        )
    return Exit.INCOMPLETE if causes else Exit.DONE


def _describe(made: Generation, arguments: Namespace) -> str:
    answered = made.rows - len(made.failures)
    command = ["judge", "score", str(made.path)]
    if arguments.bench:
        command += ["--bench", arguments.bench]
        command += ["--data", arguments.data] if arguments.data and not arguments.field else []
        command += [word for pair in arguments.option for word in ("--option", "=".join(pair))]
    return (
        f"{counted(made.rows, 'row')}: {answered:,} answered ({made.cut_off:,} reached the token "
        f"limit), {len(made.failures):,} failed\n{describe_usage(made.usage)}\n"
        f"predictions: {made.path}\nnext: {shlex.join(command)}"
    )
