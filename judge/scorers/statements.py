"""Finds where a reply states its answer: in a box, or after words such as `the answer is`."""

import re
from typing import NamedTuple

from judge.characters import plain

LONGEST_ANSWER = 2000
OR = (
    r"(?:\b(?:or|oder|ou|o|oppure|или|або|lub|veya|atau|hoặc|au|أو)\b"
    r"|或者?|还是|または|あるいは|か|또는|หรือ|অথবা|বা|या|లేదా)"
)

_TRIED = 20
_BOX = re.compile(r"\\(?:boxed|fbox)\b\s*")
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_BETWEEN_ALTERNATIVES = re.compile(
    rf"[\W_]{{0,12}}(?:\\text\w{{0,2}}\W{{1,3}})?{OR}(?: maybe| possibly| perhaps)?"
    r"[\W_]{0,12}(?:[a-z] ?= ?)?",
    re.IGNORECASE,
)
_ANSWER = (
    r"\b(?:answer|antwort|réponse|respuesta|resposta|risposta|antwoord|ответ|відповідь|odpowiedź"
    r"|cevap|jawaban(?:nya)?|jibu|đáp án|الإجابة|الجواب)(?: (?:final|corre[ct]|corretta)\w{0,3})?"
    r"|\b(?:correct|right|best|final) (?:option|choice)"
    r"|答案|答え|正解|正确选项|정답|คำตอบ|উত্তর|उत्तर|సమాధానం"
)
_IS = (
    r"[*_ \"']{0,4}:|\s+(?:is|would be|should be|must be|ist|lautet|est|es|é|è|adalah|ni|là|هي|هو)"
    r"\b| ?(?:是|为|為|は|은|는|คือ|হলো|হল)"
)
_PHRASE = re.compile(
    rf"(?<!wrong )(?<!incorrect )(?:{_ANSWER})(?:{_IS})[*_ ]{{0,4}}:?|<answer>"
    r"|\bI(?: would|'d| will|'ll)? (?:choose|pick|select|go with)\b|故选|答[:：]",
    re.IGNORECASE,
)
_ENDS_IN_OR = re.compile(rf"(?is)(.{{1,80}}{OR})\s{{0,4}}(?:the )?")
_QUESTION = r"(?:Q|Question|Problem|Frage|Pregunta|Swali|Задача|Вопрос|问题|問題|User|Human) ?:"
_NEXT_QUESTION = re.compile(rf"\n(\r?\n)?{_QUESTION}")
_COMMAND = re.compile(r"\\(?:text\w{0,2}|math(?:bf|rm|it|sf)|mbox|boxed|fbox|displaystyle)\b")
_DELIMITER = re.compile(r"\\[()\[\]]")


class Statement(NamedTuple):
    start: int
    text: str
    """A box's content, or the rest of the line. Two boxes with `or` between are one statement."""
    boxed: bool = False


def _box_at(text: str, start: int) -> tuple[str | None, int]:
    """The content of the box whose command ends at `start`, and where the box ends."""
    if not text.startswith("{", start):
        content = re.split(r"[$\n]", text[start:], maxsplit=1)[0]
        return content.strip() or None, start + len(content)
    depth = 0
    for brace in _BRACE.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return text[start + 1 : brace.start()].strip(), brace.end()
    return None, len(text)


def last_boxed(text: str) -> str | None:
    """What the last `\\boxed{}` holds, if its braces balance."""
    boxes = list(_BOX.finditer(text))
    return _box_at(text, boxes[-1].end())[0] if boxes else None


def final_box(text: str) -> Statement | None:
    boxes = list(_BOX.finditer(text))
    if not boxes or (content := _box_at(text, boxes[-1].end())[0]) is None:
        return None
    if len(boxes) > 1:
        other, end = _box_at(text, boxes[-2].end())
        if other != content and _BETWEEN_ALTERNATIVES.fullmatch(text, end, boxes[-1].start()):
            content = rf"{other} \text{{ or }} {content}"
    return Statement(boxes[-1].start(), content, boxed=True)


def statements(text: str) -> list[Statement]:
    """The last box and the line after each `Answer:`, in many languages; the last one first."""
    found = [box] if (box := final_box(text)) else []
    earlier_end = None
    for phrase in list(_PHRASE.finditer(text))[-_TRIED:]:
        # As in `the answer is A or the answer is C`.
        offered = earlier_end and _ENDS_IN_OR.fullmatch(text, earlier_end, phrase.start())
        lead = " ".join(offered[1].split()) + " " if offered else ""
        earlier_end = phrase.end()
        rest = text[phrase.end() : phrase.end() + LONGEST_ANSWER].lstrip(" \t\r\n")
        rest = re.sub(r"\A(?:\*\*|\$\$|\\\[)\s*\n\s*", "", rest)
        if line := rest.partition("\n")[0].partition("</answer>")[0].strip():
            found.append(Statement(phrase.start(), lead + line))
    return sorted(found, reverse=True)


def own_answer(text: str) -> str:
    """Plain text, without the further questions that a base model makes up and answers."""
    text = plain(text)
    for count, question in enumerate(_NEXT_QUESTION.finditer(text)):
        before = text[: question.start()]
        if "####" in before or statements(before) or (question[1] and re.search(r"\d", before)):
            return before
        if count == _TRIED:
            break
    return text


def without_markup(answer: str) -> str:
    """Without LaTeX's fonts and delimiters, and Markdown's bold. Braces stay."""
    return _DELIMITER.sub(" ", _COMMAND.sub("", answer)).replace("**", "")
