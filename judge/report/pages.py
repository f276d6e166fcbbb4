"""What every page shares: templates, inline assets and their policy."""

import base64
import hashlib
from functools import cache
from pathlib import Path
from typing import Literal

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

from judge.jsontext import Json
from judge.report.charts import Axis
from judge.version import __version__

ASSETS = Path(__file__).with_name("assets")

Page = Literal["report", "view", "label"]

_PARTS: dict[Page, tuple[str, ...]] = {
    "report": ("common", "text", "row", "explorer", "report"),
    "view": ("common", "text", "row", "explorer", "client", "labelling", "view"),
    # It is blind, so it gets nothing that could show a verdict.
    "label": ("common", "text", "client", "labelling", "label"),
}


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"axis_of": Axis.of, "version": __version__}
    environment.filters["thousands"] = "{:,}".format
    return environment


def template(name: str) -> Template:
    return _environment().get_template(name)


def inlined(page: Page) -> Json:
    """A page's style and script, with a policy under which nothing else can load or run."""
    style, script = (
        "".join(
            path.read_text("utf-8")
            for part in _PARTS[page]
            if (path := ASSETS / f"{part}.{kind}").exists()
        )
        for kind in ("css", "js")
    )
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
        f"img-src data:; base-uri 'none'; form-action 'none'"
    )
    if page != "report":
        policy += "; connect-src 'self'"
    return {"style": style, "script": script, "policy": policy}


@cache
def served_page(page: Literal["view", "label"], api: str = "") -> bytes:
    """It holds no data. Its script asks for that at `api`, relative to the page."""
    return template("served.html").render(**inlined(page), api=api, page=page).encode()


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
