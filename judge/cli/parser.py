"""The parser of every command: a short usage line, and errors that say what to type next."""

import difflib
import sys
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Any, NoReturn

from judge.cli.status import Exit, printable

_ONE_VALUE_A_KEY = ("--option", "--field", "--param", "--tag")


class _Store(Action):
    """The last of a repeated flag holds, as scripts that override a default expect, and says so."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, value: Any, flag: str | None = None
    ) -> None:
        given = vars(namespace).setdefault("_given", {})
        if flag and given.get(self.dest, value) != value:
            print(f"warning: {flag} is given twice, and only the last holds", file=sys.stderr)
        given[self.dest] = value
        setattr(namespace, self.dest, value)


class _Append(Action):
    """The same for a repeated key of `--option`, `--field` and their like."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, value: Any, flag: str | None = None
    ) -> None:
        earlier = getattr(namespace, self.dest) or []
        if flag in _ONE_VALUE_A_KEY and dict(earlier).get(value[0], value[1]) != value[1]:
            twice = f"{flag} {printable(value[0])} is given twice"
            if value[0] == "criterion":  # a gate would pass without one of its criteria
                parser.error(f"{twice}. For several, give --criterion NAME=TEXT")
            print(f"warning: {twice}, and only the last holds", file=sys.stderr)
        setattr(namespace, self.dest, [*earlier, value])


def leave_out(parser: ArgumentParser, *flags: str) -> None:
    """Take back shared flags that a command has no use for. They keep their defaults."""
    for flag in flags:
        action = parser._option_string_actions[flag]
        for spelling in action.option_strings:
            del parser._option_string_actions[spelling]
        parser._actions.remove(action)
        for group in parser._action_groups:
            group._group_actions = [each for each in group._group_actions if each is not action]
        parser.set_defaults(**{action.dest: action.default})


class Parser(ArgumentParser):
    def __init__(self, prog: str, **settings: Any) -> None:
        # No abbreviations: a flag added later would break the scripts that used them.
        super().__init__(prog, allow_abbrev=False, **settings)
        for name in (None, "store"):
            self.register("action", name, _Store)
        self.register("action", "append", _Append)

    def lead_with(self, flags: Sequence[str]) -> None:
        """List these flags before all others in the help."""
        arguments, ungrouped, *groups = self._action_groups
        leading = self.add_argument_group("common options")
        for flag in flags:
            action = self._option_string_actions[flag]
            owner = next(g for g in (ungrouped, *groups) if action in g._group_actions)
            owner._group_actions.remove(action)
            leading._group_actions.append(action)
        ungrouped.title = "other options"
        self._action_groups = [arguments, leading, *groups, ungrouped]

    def format_usage(self) -> str:
        """What is required. The options follow in the help, and would bury an error."""
        formatter, groups = self._get_formatter(), self._mutually_exclusive_groups
        one_of = [action for group in groups for action in group._group_actions]
        needed = [a for a in self._actions if a.required or not a.option_strings or a in one_of]
        formatter.add_usage(None, needed, groups)
        return f"{formatter.format_help().rstrip()} [options]\n"

    def format_help(self) -> str:
        return self.format_usage() + "\n" + super().format_help().partition("\n\n")[2]

    def parse_known_args(  # type: ignore[override]
        self, args: Sequence[str] | None = None, namespace: Namespace | None = None
    ) -> tuple[Namespace, list[str]]:
        """A subcommand refuses a stray word itself, as only it knows its flags."""
        parsed, strays = super().parse_known_args(args, namespace)
        if flag := next((s.partition("=")[0] for s in strays if s.startswith("--")), None):
            close = difflib.get_close_matches(flag, self._option_string_actions, n=1, cutoff=0.7)
            self.error(f"unknown flag {flag}" + (f". Did you mean {close[0]}?" if close else ""))
        if strays:
            self.error(f"unexpected {strays[0]!r}. A value with spaces goes in quotes")
        return parsed, strays

    def error(self, message: str) -> NoReturn:
        advice = f"`{self.prog} --help` lists the options."
        self.exit(Exit.USAGE, f"error: {printable(message)}\n{self.format_usage()}{advice}\n")
