"""alpaca_eval's prompt files and annotator configs, its order of the answers, and its parsers."""

import ast
import math
import random
import re
from pathlib import Path
from typing import NamedTuple

from judge.benchmarks.common.official import upstream_rubric
from judge.errors import CallFailed, InputError
from judge.files import read_document, read_text
from judge.jsontext import Json
from judge.rubrics.probabilities import expected_value
from judge.rubrics.schema import Rubric, Verdict
from judge.rubrics.verdicts import Reading
from judge.types import Order, Reply


class Annotator(NamedTuple):
    name: str
    model: str
    prompt: str
    keys: Json
    """The rubric's keys, beside its messages."""

    @property
    def files(self) -> tuple[str, ...]:
        folders = ("evaluators_configs/", "src/alpaca_eval/evaluators_configs/", "")
        here = (Path(self.prompt).name, "configs.yaml")
        return (*(folder + self.prompt for folder in folders), *here)


_LETTERS = Verdict(form="token", choices={"m": 1.0, "M": 0.0})

RANKING = Annotator(
    "alpaca_eval_gpt4",
    "gpt-4",
    "alpaca_eval_gpt4/alpaca_eval.txt",
    {
        "verdict": {"form": "label", "choices": {"model_1": 1.0, "model_2": 0.0}},
        "direct": {"opening": "Rank 1 goes to"},
        "judge": {"temperature": 0, "max_tokens": 100},
    },
)
WEIGHTED = Annotator(
    "weighted_alpaca_eval_gpt4_turbo",
    "gpt-4-1106-preview",
    "alpaca_eval_clf_gpt4_turbo/alpaca_eval_clf.txt",
    {
        "verdict": _LETTERS.model_dump(exclude_defaults=True),
        "judge": {"temperature": 1, "max_tokens": 1, "params": {"top_logprobs": 5}},
    },
)

_PLACEHOLDERS = {"instruction": "input", "output_1": "output_a", "output_2": "output_b"}
_MESSAGE = re.compile(r"<\|im_start\|>(.*?)\n(.*?)<\|im_end\|>", re.DOTALL)


def read_prompt(path: Path, annotator: Annotator) -> Rubric:
    """From the prompt's text file, or from the `configs.yaml` that names it."""
    if path.suffix in (".yaml", ".yml"):
        path = _named_in(path)
    messages = [(role.strip(), text.strip()) for role, text in _MESSAGE.findall(read_text(path))]
    if [role for role, _ in messages] not in (["system", "user"], ["user"]):
        raise InputError(f"{path}: expected a system and a user message in <|im_start|> markers")
    for choice in annotator.keys["verdict"]["choices"]:
        if not re.search(rf"\b{choice}\b", messages[-1][1]):
            raise InputError(
                f"{path} never names the verdict {choice!r}. "
                f"This version of AlpacaEval takes {annotator.prompt}"
            )
    return upstream_rubric(
        annotator.name,
        messages[-1][1],
        _PLACEHOLDERS,
        str(path),
        kind="pairwise",
        system=dict(messages).get("system", ""),
        **annotator.keys,
    )


def _named_in(config: Path) -> Path:
    for entry in read_document(config).values():
        if isinstance(entry, dict) and isinstance(entry.get("prompt_template"), str):
            return config.absolute().parent.parent / str(entry["prompt_template"])
    raise InputError(f"{config}: no annotator with a prompt_template")


def order_of(instruction: str) -> Order:
    """Upstream's coin: the same for every model, as it is seeded by the instruction alone."""
    swapped = random.Random(f"is_switched_outputs{instruction}0").random() >= 0.5
    return "output_first" if swapped else "baseline_first"


def read_letter(reply: Reply) -> Reading:
    """Only the exact tokens `m` and `M` count, whichever token was sampled."""
    top = reply.tokens[0]["top"] if reply.tokens else {}
    chances = {letter: math.exp(min(0, top[letter])) for letter in "mM" if letter in top}
    share, mass = expected_value(chances, _LETTERS)
    return Reading(max(chances, key=chances.__getitem__), share, mass)


def read_ranking(reply: Reply) -> Reading:
    try:
        ranks = {entry["model"]: entry["rank"] for entry in ast.literal_eval(reply.text.strip())}
        return {1: Reading("model_1", 1.0), 2: Reading("model_2", 0.0)}[ranks["model_1"]]
    except (ValueError, SyntaxError, LookupError, TypeError, RecursionError, MemoryError):
        raise CallFailed("unreadable", "the reply is not a list that ranks model_1") from None
