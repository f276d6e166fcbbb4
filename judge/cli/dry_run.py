"""What `--dry-run` prints."""

from dataclasses import asdict

from judge.cli.output import print_json
from judge.cli.run_text import describe_prompt_cache
from judge.cli.status import printable
from judge.errors import counted
from judge.runs.estimate import Estimate
from judge.runs.manifest import RUN_FORMAT
from judge.types import Usage


def print_estimate(estimate: Estimate, *, as_json: bool) -> None:
    if as_json:
        usage = asdict(Usage(calls_cached=estimate.calls_cached))
        print_json({"format": RUN_FORMAT, "estimate": asdict(estimate), "usage": usage})
        return
    cost = "unknown"
    if estimate.cost_usd is not None:
        cost = f"about ${estimate.cost_usd:,.4f}"
        if estimate.most_cost_usd:
            cost += f"; ${estimate.most_cost_usd:,.4f} if every reply runs to its token limit"
    lines = [
        f"dry run of {counted(estimate.rows, 'row')}: no call was made",
        f"calls: {estimate.calls:,} to make, {estimate.calls_cached:,} cached",
        f"tokens: {estimate.input_tokens:,} in, about {estimate.output_tokens:,} out",
        f"cost: {cost}"
        + describe_prompt_cache(estimate.cached_tokens, estimate.prompt_cache_saved_usd, "\n"),
        *(
            f"price of {model}: ${price['input']:g} in, ${price['output']:g} out "
            f"a million tokens ({price['source']})"
            for model, price in estimate.prices.items()
            if price and (price["input"] or price["output"])
        ),
        *(f"note: {note}" for note in estimate.notes),
    ]
    print(printable("\n".join(lines)))
