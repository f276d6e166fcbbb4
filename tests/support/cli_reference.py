"""The manual's page of commands, made from their parsers.

python -m tests.support.cli_reference      writes it again
"""

import argparse
import re

from judge.cli import flags
from judge.cli.main import COMMANDS, build_parser
from tests.support.files import ROOT

PAGE = ROOT / "docs/reference/cli.md"
OPENING = """\
# Commands

<!-- Do not edit: `python -m tests.support.cli_reference` makes this page from the parsers. -->

This page has the text of each `judge COMMAND --help`. Flags that many commands share are listed
once, at the end. The [glossary](../start/concepts.md#glossary) explains the words, and
[Runs](runs.md#gates-and-exit-statuses) the exit statuses."""


def reference():
    shared = _shared_flags()
    parts = [OPENING]
    for group in COMMANDS.values():
        for command in group:
            parts += _section("##", build_parser(command), shared)
    for title, lines in shared.items():
        parts += [f"## {title.capitalize()}", "\n".join(lines)]
    return "\n\n".join(parts) + "\n"


def _shared_flags():
    def lines_of(add_flags):
        add_flags(parser := argparse.ArgumentParser())
        return _lines(parser)

    calls = lines_of(flags.add_call_flags)
    return {
        "flags for reading predictions": lines_of(flags.add_task_flags),
        "flags for the judge": [x for x in lines_of(flags.add_judge_flags) if x not in calls],
        "flags for calls": calls,
    }


def _section(level, parser, shared, about=None):
    lines = _lines(parser)
    taken = [title for title, common in shared.items() if set(common) <= set(lines)]
    own = [line for line in lines if not any(line in shared[title] for title in taken)]
    about = (about or parser.description).rstrip(".")
    parts = [f"{level} {parser.prog}", _escaped(f"{about[0].upper()}{about[1:]}.")]
    if own:
        parts.append("\n".join(own))
    if taken:
        links = ", ".join(f"[{title}](#{title.replace(' ', '-')})" for title in taken)
        parts.append(f"It also takes: {links}.")
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for choice in action._choices_actions:
                parts += _section("###", action.choices[choice.dest], shared, choice.help)
    return parts


def _lines(parser):
    """One for each argument, in the order of the help."""
    return [
        f"- `{_form(action)}`: {_escaped(action.help % vars(action))}"
        for group in parser._action_groups
        for action in group._group_actions
        if not isinstance(action, argparse._HelpAction | argparse._SubParsersAction)
    ]


def _form(action):
    value = action.metavar or "|".join(action.choices or ())
    value = {"?": f"[{value}]", "*": f"[{value}...]", "+": f"{value}..."}.get(action.nargs, value)
    return f"{', '.join(action.option_strings)} {value}".strip()


def _escaped(text):
    """Flags become code, so that no renderer turns their hyphens into a dash."""
    return re.sub(r"`[^`]*`|(--[\w-]+)", lambda m: f"`{m[1]}`" if m[1] else m[0], text)


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
