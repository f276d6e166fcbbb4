"""Work out the rows needed to detect a difference, and whether repeated votes pay."""

from argparse import ArgumentParser, Namespace

from judge.analysis.power import measured_pilot, plan_of, stated_pilot
from judge.cli import flags
from judge.cli.flags import amount
from judge.cli.output import print_json, print_parts, table
from judge.cli.status import Exit
from judge.errors import UsageError, counted
from judge.runs.display import number

COMMON_FLAGS = "--detect --budget --rate"


def _value(text: str) -> float:
    return amount(text).value


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--detect", metavar="D", type=amount, help="the difference to detect, such as 0.2 or 3%%")
    add(
        "--budget",
        metavar="VOTES",
        type=flags.positive,
        help="how many verdicts one model's run may take",
    )
    add = parser.add_argument_group("how much scores vary: pilot runs, --sd or --rate").add_argument
    add("runs", metavar="RUN", nargs="*", help="two models' runs on the same rows, or one run")
    add("--metric", metavar="NAME", help="the pilot runs' metric (default: their first)")
    add(
        "--sd",
        metavar="S",
        type=_value,
        help="the standard deviation of two models' difference on a row",
    )
    add(
        "--rate",
        metavar="P%",
        type=_value,
        help="about how often the models pass, if you have no pilot run",
    )
    add("--label-noise", metavar="P%", type=_value, help="with --rate: how often a vote is wrong")
    add = parser.add_argument
    add("--row-cost", metavar="VOTES", type=_value, default=0.0, help="a new row's cost, in votes")
    add(
        "--power",
        metavar="P%",
        type=_value,
        default=0.8,
        help="the chance of detecting the difference (default: 80%%)",
    )
    flags.add_json_flag(parser)


def run(arguments: Namespace) -> Exit:
    given = [bool(arguments.runs), arguments.sd is not None, arguments.rate is not None]
    if sum(given) != 1 or len(arguments.runs) > 2:
        raise UsageError("say how much scores vary in one way: one or two runs, --sd or --rate")
    if arguments.label_noise is not None and arguments.rate is None:
        raise UsageError("--label-noise goes with --rate. Runs with --repeats show their own")
    pilot = (
        measured_pilot(arguments.runs, arguments.metric)
        if arguments.runs
        else stated_pilot(sd=arguments.sd, rate=arguments.rate, wrong=arguments.label_noise or 0)
    )
    found = plan_of(
        pilot,
        detect=arguments.detect and arguments.detect.on(pilot.metric, pilot.measure, "--detect"),
        budget=arguments.budget,
        row_cost=arguments.row_cost,
        power=arguments.power,
    )
    if arguments.json:
        print_json(found)
        return Exit.DONE
    best, rate = found["best"], found["rate"]
    rows = [
        [str(o["votes"]), f"{o['rows']:,}", f"{o['cost']:,.0f}", number(o["detects"], rate=rate)]
        for o in found["options"]
    ]
    advice = (
        f"{counted(best['rows'], 'row')} with {counted(best['votes'], 'vote')} each have a chance "
        f"of {found['power']:.0%} to show a difference of {number(best['detects'], rate=rate)} "
        f"in {found['metric']}"
    )
    choices = table(["votes a row", "rows", "cost in votes", "detects"], rows, left=0)
    print_parts([choices if rows[1:] else "", advice], found["notes"])
    return Exit.DONE
