"""Finds the program in a chat reply."""

import ast
import re
import warnings
from typing import NamedTuple

_OPENING = re.compile(r"(?P<fence>`{3,9}|~{3,9})[ \t]*(?:\{?\.?(?P<language>[\w+#-]+)[^`]{0,80})?$")
_ONE_LINE = re.compile(r"```(?:python3? )?((?:def|return|import|from) [^`\n]+)```")
_TAGS = re.compile(r"(?m)^(?:</?code>|\[/?PYTHON\])[ \t]*$")
_PYTHON = ("", "python", "python3", "py", "py3")
_CODE_START = re.compile(r"(?:async def|def|class|import) \w|from [\w.]+ import |@\w|\w+ = ")


class Block(NamedTuple):
    language: str
    code: str


def defines(code: str, name: str) -> bool:
    return bool(re.search(rf"^(async )?def {re.escape(name)}\s*\(", code, re.MULTILINE))


def fenced_code(reply: str, name: str) -> str | None:
    """The last block that defines `name`, after what it needs from the others; else the first.

    `None` if the reply is code as it stands. A block that is never closed runs to the reply's end.
    """
    reply = _ONE_LINE.sub(r"\n```\n\1\n```\n", _TAGS.sub("```", reply.replace("\r\n", "\n")))
    before, fenced = fenced_blocks(reply)
    if not fenced:
        return _among_prose(reply, name)
    if defines(before, name) or (re.match(r"\n*(  |\t)", before) and before.strip()):
        return before  # bare code, and then the fence that a base model took to be open
    blocks = [block.code for block in fenced if block.language.lower() in _PYTHON]
    for at in reversed(range(len(blocks))):
        if defines(blocks[at], name):
            return "\n".join([*_helpers(blocks, at, name), blocks[at]])
    return next(iter(blocks), "")


def fenced_blocks(reply: str) -> tuple[str, list[Block]]:
    """The text before the first fence, and the blocks. A fence may share its line with words."""
    before: list[str] = []
    blocks: list[tuple[str, list[str]]] = []
    fence, indent = "", ""
    for line in reply.splitlines(keepends=True):
        bare = line.strip()
        if not fence:
            opening = _OPENING.search(line.rstrip())
            lead = line[: opening.start()] if opening else line
            if opening and lead.strip() and opening["fence"][0] == "~":
                opening, lead = None, line
            if not blocks and (not opening or lead.strip()):
                before.append(lead)
            if opening:
                fence, indent = opening["fence"], "" if lead.strip() else lead
                blocks.append((opening["language"] or "", []))
        elif bare.startswith(fence):
            # A fence that is indented further stands in a docstring.
            if len(line) - len(line.lstrip()) < len(indent) + 4:
                fence = ""
            else:
                blocks[-1][1].append(line.removeprefix(indent))
        elif bare.endswith(fence) and fence[0] == "`":
            blocks[-1][1].append(line.removeprefix(indent).rstrip().removesuffix(fence) + "\n")
            fence = ""
        else:
            blocks[-1][1].append(line.removeprefix(indent))
    return "".join(before), [Block(language, "".join(code)) for language, code in blocks]


def _among_prose(reply: str, name: str) -> str | None:
    """A function with sentences before or after it, and no fence."""
    if not defines(reply, name) or re.match(r"\n*[ \t]", reply) or _parsed(reply):
        return None
    lines = reply.splitlines(keepends=True)
    start = next(
        n for n, line in enumerate(lines) if _CODE_START.match(line) or defines(line, name)
    )
    ends = [n for n in range(start + 1, len(lines)) if lines[n][:1].isalpha()]
    for end in [len(lines), *reversed(ends[-20:])]:
        if defines(code := "".join(lines[start:end]), name) and _parsed(code):
            return code
    return None


def _parsed(code: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # about escapes
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _helpers(blocks: list[str], main: int, name: str) -> list[str]:
    """Other blocks' imports and definitions that the main one uses, without their examples."""
    own = _parsed(blocks[main])
    if own is None:
        return []
    defined = {each for node in own.body for each in _bound(node, name)}
    needed = _used(own) - defined
    kept: dict[int, str] = {}
    # The nearest definition counts: earlier blocks from the last, then later ones.
    others = [*reversed(range(main)), *range(main + 1, len(blocks))]
    for at in others * 2:  # a helper may need one from a block that was passed over
        if at in kept or not (tree := _parsed(blocks[at])):
            continue
        nodes = [node for node in tree.body if _bound(node, name)]
        names = {each for node in nodes for each in _bound(node, name)}
        imports = at < main and all(isinstance(n, ast.Import | ast.ImportFrom) for n in tree.body)
        if imports or names & needed or "*" in names:
            whole = len(nodes) == len(tree.body)
            kept[at] = blocks[at] if whole else "\n".join(map(ast.unparse, nodes))
            defined |= names
            needed = (needed | {each for node in nodes for each in _used(node)}) - defined
    return [kept[at] for at in sorted(kept)]


def _used(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _bound(node: ast.stmt, name: str) -> set[str]:
    """The names that a statement defines. A draft of `name`, or a call of it, defines none."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {node.name} - {name}
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in node.names} - {name}
    if isinstance(node, ast.Assign | ast.AnnAssign) and name not in _used(node):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        return {each for target in targets for each in _used(target)}
    return set()
