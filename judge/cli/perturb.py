"""Write a dataset with seeded variants of each question: typos, dialect, option orders and more."""

import shlex
from argparse import ArgumentParser, Namespace

from judge.cli import flags
from judge.cli.output import print_json, table
from judge.cli.status import Exit, printable
from judge.errors import counted
from judge.inputs.rows import source_stem
from judge.perturbations.dataset import perturb

COMMON_FLAGS = "--out --bench --only --limit"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="questions: a file, or a benchmark's data with --bench")
    flags.add_dataset_flags(parser)
    add(
        "--only",
        metavar="KIND,...",
        type=lambda text: [name.strip() for name in text.split(",")],
        action="extend",
        default=[],
        help="only these kinds of variant: typos, case, spacing, contractions, dialect, gender, "
        "names, order, labels, format",
    )
    add(
        "--seed",
        metavar="N",
        type=int,
        default=0,
        help="the seed of the random choices (default: 0)",
    )
    add(
        "--copies",
        metavar="N",
        type=flags.positive,
        default=1,
        help="write N variants of each random kind",
    )
    add("--limit", metavar="N", type=flags.positive, help="only N questions, drawn by the seed")
    add("--words", metavar="FILE", help="word lists in place of the built-in ones")
    add("--out", metavar="FILE", help="the file to write (default: NAME-variants.jsonl)")
    flags.add_json_flag(parser)


def run(arguments: Namespace) -> Exit:
    made = perturb(
        arguments.data,
        arguments.out or f"{source_stem(arguments.data) or 'data'}-variants.jsonl",
        bench=arguments.bench,
        only=arguments.only,
        seed=arguments.seed,
        copies=arguments.copies,
        limit=arguments.limit,
        words=arguments.words,
        fields=dict(arguments.field),
        options=dict(arguments.option),
    )
    if arguments.json:
        print_json(made)
        return Exit.DONE
    rows = [[k, f"{n['items']:,}", f"{n['variants']:,}"] for k, n in made["perturbations"].items()]
    print(table(["perturbation", "items changed", "variants"], rows), end="\n\n")
    bench = f" --bench {made['bench']}" if made["bench"] else ""
    print(
        printable(
            f"{made['path']}: {counted(made['items'], 'original')} "
            f"in {counted(made['rows'], 'row')}\n"
            f"next: judge generate{bench} --data {shlex.quote(made['path'])} --model SPEC"
        )
    )
    return Exit.DONE
