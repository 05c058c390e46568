"""Cuts a user's code down to what one plug-in needs, so that editing a loss does not embed the images again.

A job runs the excerpt and not the whole file. So its key covers all of the workspace's code that runs, and a
definition that was wrongly left out would give an error, and never an outdated result.
"""

import ast
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import decode_source, resolve_name
from itertools import pairwise
from pathlib import Path, PurePosixPath
from symtable import symtable
from typing import NamedTuple

from simon.core.errors import suggestion
from simon.core.files import digest
from simon.core.plugins.names import split_name
from simon.core.plugins.source import (
    Code,
    UnreadablePluginError,
    changes_the_path,
    find_code,
    naming_syntax_errors,
    parse,
)
from simon.core.plugins.statements import (
    Statement,
    bound_name,
    needed_names,
    top_level_statements,
)

# Code that uses one of these can reach definitions without naming them.
_REFLECTION = {"globals", "vars", "eval", "exec", "__import__", "import_module", "__getattr__", "*"}


class Excerpt(NamedTuple):
    code: Code
    key: str


def excerpt_for(root: Path, name: str) -> Excerpt:
    """Return the code that the plug-in `module:name` needs, or all of it where that cannot be told."""
    module, _, attribute = split_name(name)
    whole = find_code(root, name)
    everything = Excerpt(whole, digest(name, whole.key))
    file = whole.file_of(module)
    if not file:
        raise UnreadablePluginError(f"The plug-in {name} cannot be found: there is no module {module}.")
    if not whole.is_local:
        return everything

    tree = parse(whole.sources[file], whole.home / file)
    statements = top_level_statements(tree)
    if _uses_reflection(tree) or _share_a_line(tree):
        return everything
    text = decode_source(whole.sources[file])
    _require_defined(attribute, text, whole.home / file)
    needed = needed_names(statements, attribute)
    # Importing a module can have effects, so every import stays.
    kept = [
        statement
        for statement in statements
        if statement.defines & needed or statement.has_side_effects or statement.is_import
    ]
    other_files = _imported_files(whole, file, [statement.node for statement in kept])
    if other_files is None:
        return everything

    others = Code(whole.home, {other: whole.sources[other] for other in sorted(other_files)}, is_local=True)
    lines = text.split("\n")
    fingerprint = [entry for statement in kept for entry in _fingerprint(statement, lines, needed)]
    sources = others.sources | {file: _only_lines_of(kept, lines).encode()}
    return Excerpt(others._replace(sources=sources), digest(name, fingerprint, others.hashes))


def _uses_reflection(tree: ast.Module) -> bool:
    if changes_the_path(tree):
        return True
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id in _REFLECTION:
            return True
        if isinstance(node, ast.alias | ast.FunctionDef) and node.name in _REFLECTION:
            return True
        if isinstance(node, ast.Attribute) and ast.unparse(node) in (
            "sys.modules",
            "importlib.import_module",
        ):
            return True
    return False


def _share_a_line(tree: ast.Module) -> bool:
    """Return whether a semicolon joins two statements, which then cannot be told apart by their lines."""
    return any(earlier.end_lineno == later.lineno for earlier, later in pairwise(tree.body))


def _require_defined(attribute: str, text: str, path: Path) -> None:
    """Report a misspelt name now, and not hours later when its job starts."""
    with naming_syntax_errors(path):
        symbols = symtable(text, str(path), "exec").get_symbols()
    defined = [symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported()]
    if attribute not in defined:
        raise UnreadablePluginError(f"{path} does not define {attribute}. {suggestion(attribute, defined)}")


def _imported_files(whole: Code, file: str, nodes: Iterable[ast.AST]) -> set[str] | None:
    """Return the other files that run along with these statements of `file`.

    Return None if one of those imports `file` in turn, or may do so, since it could need any of it.
    """
    waiting = {other for node in nodes for other in _files_named_by(whole, file, node)}
    waiting |= _packages_above(whole, file)
    visited: set[str] = set()
    while waiting := waiting - visited - {file}:
        other = waiting.pop()
        visited.add(other)
        tree = parse(whole.sources[other], whole.home / other)
        named = _files_named_by(whole, other, tree)
        if file in named or _uses_reflection(tree):
            return None
        waiting |= named | _packages_above(whole, other)
    return visited


def _files_named_by(whole: Code, file: str, tree: ast.AST) -> set[str]:
    """Return the workspace's files that the imports within this piece of `file` name."""
    package = ".".join(PurePosixPath(file).parent.parts)
    modules = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # Running it reports a relative import that leads nowhere.
                parent = resolve_name("." * node.level + (node.module or ""), package)
                modules += [parent, *(f"{parent}.{alias.name}" for alias in node.names)]
    return {named for module in modules if (named := whole.file_of(module))}


def _packages_above(whole: Code, file: str) -> set[str]:
    return {f"{folder}/__init__.py" for folder in PurePosixPath(file).parents} & whole.sources.keys()


def _only_lines_of(statements: list[Statement], lines: list[str]) -> str:
    """Blank all other lines, so that an error still has the line number that the user sees."""
    kept = {number for statement in statements for number in statement.lines}
    return "\n".join(line if number in kept else "" for number, line in enumerate(lines, 1))


def _fingerprint(statement: Statement, lines: list[str], needed: set[str]) -> list[object]:
    """Return what the key covers of a statement. Of an import, that is only the names that are needed."""
    node = statement.node
    if isinstance(node, ast.Import | ast.ImportFrom):
        origin = [getattr(node, "level", None), getattr(node, "module", None)]
        return [[*origin, alias.name, alias.asname] for alias in node.names if bound_name(alias) in needed]
    return [lines[number - 1] for number in statement.lines]
