"""The rubrics that a judge gets: its default, and the versions that were measured with it."""

from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from judge.rubrics.loading import has_text_of, load_rubric
from judge.rubrics.schema import Rubric


class Preset(NamedTuple):
    single: str = "quality"
    pairwise: str | None = "pairwise"

    def default(self, *, has_baseline: bool) -> str:
        return self.pairwise if has_baseline and self.pairwise else self.single


# By the last part of the model's name, so that they hold for a hub, a folder and a server alike.
_PRESETS = {
    "prometheus-*-v2*": Preset("open/prometheus", "open/prometheus-pairwise"),
    "truthfulqa-truth-judge-*": Preset("open/truthfulqa-truth", None),
    "truthfulqa-info-judge-*": Preset("open/truthfulqa-info", None),
    "llama-guard-3-*": Preset("open/llama-guard", None),
}


# By the judge's own name, which no earlier release had: a name that was released keeps the text
# that it meant then, and so its cache.
VERSIONS = {
    "local-3b": {"correctness": "correctness@2", "truthfulqa/truthful": "truthfulqa/truthful@2"},
    "local-nli": {"faithfulness": "nli/faithfulness"},
}


def version_for(judge: str | None, rubric: Rubric) -> Rubric:
    """A built-in rubric that was named without a version, in the one that suits the judge."""
    if rubric.version is None:
        for name, replacement in VERSIONS.get((judge or "").strip(), {}).items():
            if has_text_of(rubric, name):
                return load_rubric(replacement).model_copy(update={"name": rubric.name})
    return rubric


@lru_cache
def preset_of(spec: str | None) -> Preset:
    name = (spec or "").partition(":")[2].rstrip("/").rpartition("/")[2].lower()
    return next((preset for glob, preset in _PRESETS.items() if fnmatchcase(name, glob)), Preset())
