"""IFEval's 25 kinds of instruction. Each check takes the response, and then its settings."""

import inspect
import json
import re
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from judge.errors import MissingExtra, unknown
from judge.jsontext import Json
from judge.scorers.ifeval_text import capital_words, is_in_language, sentence_count

_RELATIONS = ("less than", "at least")
_POSTSCRIPTS = {"P.S.": r"p\.\s?s\.", "P.P.S": r"p\.\s?p\.\s?s"}


def _meets(count: int, relation: str, bound: int) -> bool:
    return count < bound if relation == "less than" else count >= bound


def _count(text: str, word: str, edge: str = "") -> int:
    return len(re.findall(f"{edge}{re.escape(word)}{edge}", text, re.IGNORECASE))


def _parts(text: str, separator: str) -> list[str]:
    """Blank parts at the ends are dropped. With one in the middle, there are none."""
    parts = [part.strip() for part in text.split(separator)]
    return list(filter(None, parts)) if all(parts[1:-1]) else []


def _first_word(text: str, num_paragraphs: int, nth_paragraph: int, first_word: str) -> bool:
    paragraphs = [paragraph.split() for paragraph in text.split("\n\n")]
    if not 0 < nth_paragraph <= sum(map(bool, paragraphs)) == num_paragraphs:
        return False
    opening = next(iter(paragraphs[nth_paragraph - 1]), "").lstrip("'").lstrip('"')
    return re.split(r"""[.,?!'"]""", opening)[0].lower() == first_word.lower()


def _bullets(text: str, num_bullets: int) -> bool:
    return len(re.findall(r"(?m)^[^\S\n]*(?:-|\*[^*]).*", text)) == num_bullets


def _highlights(text: str, num_highlights: int) -> bool:
    spans = re.findall(r"\*([^\n*]*)\*", text) + re.findall(r"\*\*([^\n*]*)\*\*", text)
    return sum(bool(span.strip()) for span in spans) >= num_highlights


def _is_json(text: str) -> bool:
    try:
        json.loads(re.sub(r"\A```(json|Json|JSON)?", "", text.strip()).removesuffix("```").strip())
    except (ValueError, RecursionError):
        return False
    return True


def _has_title(text: str) -> bool:
    titles = (line.partition("<<")[2].rpartition(">>")[0] for line in text.split("\n"))
    return any(title.lstrip("<").rstrip(">").strip() for title in titles)


def _postscript(text: str, postscript_marker: str) -> bool:
    marker = postscript_marker.strip()
    return bool(re.search(_POSTSCRIPTS.get(marker, re.escape(marker.lower())), text.lower()))


def _two_responses(text: str) -> bool:
    parts = _parts(text, "******")
    return len(parts) == len(set(parts)) == 2


CHECKS: dict[str, Callable[..., bool]] = {
    "keywords:existence": lambda text, keywords: all(_count(text, word) for word in keywords),
    "keywords:frequency": lambda text, keyword, relation, frequency: _meets(
        _count(text, keyword.strip()), relation, frequency
    ),
    "keywords:forbidden_words": lambda text, forbidden_words: (
        not any(_count(text, word, r"\b") for word in forbidden_words)
    ),
    # Upstream swaps a character that is no letter for a random letter. Here it is counted.
    "keywords:letter_frequency": lambda text, letter, let_relation, let_frequency: _meets(
        text.lower().count(letter.strip().lower()), let_relation, let_frequency
    ),
    "language:response_language": is_in_language,
    "length_constraints:number_words": lambda text, relation, num_words: _meets(
        len(re.findall(r"\w+", text)), relation, num_words
    ),
    "length_constraints:number_sentences": lambda text, relation, num_sentences: _meets(
        sentence_count(text), relation, num_sentences
    ),
    "length_constraints:number_paragraphs": lambda text, num_paragraphs: (
        len(_parts(text, "***")) == num_paragraphs
    ),
    "length_constraints:nth_paragraph_first_word": _first_word,
    "detectable_content:number_placeholders": lambda text, num_placeholders: (
        len(re.findall(r"\[[^\[\]\n]*\]", text)) >= num_placeholders
    ),
    "detectable_content:postscript": _postscript,
    "detectable_format:number_bullet_lists": _bullets,
    "detectable_format:constrained_response": lambda text: any(
        f"My answer is {word}." in text for word in ("yes", "no", "maybe")
    ),
    "detectable_format:number_highlighted_sections": _highlights,
    "detectable_format:multiple_sections": lambda text, section_spliter, num_sections: (
        len(re.findall(rf"{re.escape(section_spliter.strip())}\s?\d+", text)) >= num_sections
    ),
    "detectable_format:json_format": _is_json,
    "detectable_format:title": _has_title,
    "combination:two_responses": _two_responses,
    "combination:repeat_prompt": lambda text, prompt_to_repeat: (
        text.strip().lower().startswith(prompt_to_repeat.strip().lower())
    ),
    "startend:end_checker": lambda text, end_phrase: (
        text.strip().strip('"').lower().endswith(end_phrase.strip().lower())
    ),
    "startend:quotation": lambda text: bool(re.fullmatch(r'(?s)".*"', text.strip())),
    "change_case:capital_word_frequency": lambda text, capital_relation, capital_frequency: _meets(
        capital_words(text), capital_relation, capital_frequency
    ),
    "change_case:english_capital": lambda text: text.isupper() and is_in_language(text, "en"),
    "change_case:english_lowercase": lambda text: text.islower() and is_in_language(text, "en"),
    "punctuation:no_comma": lambda text: "," not in text,
}


def check_instruction(name: Any, settings: Any) -> Json:
    """The settings that the instruction takes. Raises ValueError if it could not be checked."""
    if not isinstance(name, str) or name not in CHECKS:
        raise ValueError(unknown("instruction", str(name), CHECKS))
    if name.startswith(("language:", "change_case:english")) and not find_spec("langdetect"):
        raise MissingExtra("IFEval's check of a response's language", "ifeval")
    taken = {}
    for key in list(inspect.signature(CHECKS[name]).parameters)[1:]:
        taken[key] = value = settings.get(key) if isinstance(settings, dict) else None
        if key.endswith("relation"):
            fits = value in _RELATIONS
        elif key.startswith(("num_", "nth_")) or key.endswith("frequency"):
            fits = isinstance(value, int | float) and value == int(value)
            taken[key] = int(value or 0) if fits else value
        elif key in ("keywords", "forbidden_words"):
            fits = isinstance(value, list) and all(isinstance(word, str) for word in value)
        else:
            fits = isinstance(value, str)
        if not fits:
            raise ValueError(f"{name} cannot be checked with {key}={value!r}")
    return taken


def follows(text: str, name: str, settings: Json) -> bool:
    return bool(text.strip()) and CHECKS[name](text, **settings)


def follows_loosely(text: str, name: str, settings: Json) -> bool:
    """Also without the first line, the last line or both, and without Markdown's asterisks."""
    lines = text.split("\n")
    cuts = [text, *("\n".join(kept).strip() for kept in (lines[1:], lines[:-1], lines[1:-1]))]
    variants = dict.fromkeys([*cuts, *(cut.replace("*", "") for cut in cuts)])
    return any(follows(variant, name, settings) for variant in variants)
