"""What the labelling page asks about one run."""

import re
import threading
from contextlib import suppress
from pathlib import Path

from pydantic import Field, ValidationError

from judge.errors import UsageError, unknown
from judge.inputs.labels import texts_hash
from judge.jsontext import Json
from judge.runs.one_check import one_check
from judge.runs.run import Run
from judge.service.labelling import Labelling, Review
from judge.service.page_routes import NotFound, PageRequest
from judge.service.questions import question_of
from judge.settings import Strict

DEFAULT_QUESTIONS = 50

_LONGEST_NOTE = 10_000
_ITEM = re.compile(r"item/(\d{1,9})(?:/(\d{1,3}))?", re.ASCII)


class _Answer(Strict):
    note: str | None = Field(None, max_length=_LONGEST_NOTE)
    texts: str | None = None
    """The hash of what the person was shown."""


class LabelRoutes:
    """With `review` set, the page gets only that mode. So `False` keeps it blind."""

    def __init__(
        self,
        run: Run,
        path: Path,
        *,
        metric: str | None = None,
        questions: int = DEFAULT_QUESTIONS,
        seed: int = 0,
        review: bool | None = None,
    ) -> None:
        self._run, self._path, self._questions, self._seed = run, path, questions, seed
        self._review = review
        self.checks = _checks_to_label(run, metric)
        self._sessions: dict[tuple[str, bool], Labelling | Review] = {}
        self._lock = threading.Lock()

    def __call__(self, request: PageRequest) -> Json:
        check = request.value("check") or self.checks[0]
        review = bool(request.value("review")) if self._review is None else self._review
        with self._lock:
            if (request.method, request.route) == ("GET", "task"):
                self._sessions.pop((check, True), None)  # there may be new labels to review
                return self._task(self.session(check, review), check)
            session = self.session(check, review)
            if (request.method, request.route) == ("GET", "file"):
                return {"text": session.path.read_text("utf-8") if session.path.exists() else ""}
            found = _ITEM.fullmatch(request.route)
            if found and (place := int(found[1])) < len(session.samples):
                if request.method == "GET" and found[2] is None:
                    return session.item(place)
                if request.method == "PUT" and found[2]:
                    return _save(session, place, int(found[2]), request.body)
        raise NotFound("there is no such item")

    def session(self, check: str, review: bool) -> Labelling | Review:
        if check not in self.checks:
            raise NotFound(unknown("check", check, self.checks))
        if (check, review) not in self._sessions:
            run, _ = one_check(self._run, check or None)
            self._sessions[check, review] = (
                Review(run, self._path)
                if review
                else Labelling(run, self._path, questions=self._questions, seed=self._seed)
            )
        return self._sessions[check, review]

    def _task(self, session: Labelling | Review, check: str) -> Json:
        question = session.question
        task: Json = {"words": question.words, "hint": question.hint, "keys": question.keys}
        task |= {"choices": [*question.choices], "made": session.progress()}
        task |= {"file": session.path.name, "check": check, "checks": self.checks}
        if isinstance(session, Review):
            task |= {"disagreements": session.disagreements(), "labelled": session.labelled}
        return task


def _save(session: Labelling | Review, place: int, choice: int, body: bytes) -> Json:
    if choice >= len(session.question.choices):
        raise NotFound("there is no such choice")
    try:
        answer = _Answer.model_validate_json(body or b"{}")
    except ValidationError:
        raise UsageError(f"a note is a text of at most {_LONGEST_NOTE:,} characters") from None
    if answer.texts not in (None, texts_hash(session.samples[place])):
        raise UsageError("the rows have changed since this one was shown. Reload the page")
    session.label(place, choice, answer.note and answer.note.strip())
    return {}


def _checks_to_label(run: Run, metric: str | None) -> list[str]:
    """Those that ask a judge, if any does. A run without checks has one, with no name."""
    if not run.manifest.has_named_scorers:
        return [""]
    if metric:
        one_check(run, metric)  # it refuses an unknown name
        return [metric.partition("/")[0]]
    specs = run.manifest.scorers
    names = [spec.name for spec in specs if spec.setup.rubrics] or [spec.name for spec in specs]
    askable = []
    for name in names:
        with suppress(UsageError):  # a count or a length, on which a person has no view
            question_of(one_check(run, name)[0])
            askable.append(name)
    return askable or names
