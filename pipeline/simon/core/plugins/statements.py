"""Tells which of a module's top-level statements one of its names needs."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass

# These change only what they decorate. Any other decorator may register it somewhere.
_PLAIN_DECORATORS = {"cache", "lru_cache", "dataclass", "no_grad", "inference_mode", "compile", "jit", "njit"}


@dataclass(frozen=True, eq=False)
class Statement:
    node: ast.stmt
    lines: range  # counted from 1, with any decorators
    defines: set[str]
    uses: set[str]

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, ast.Import | ast.ImportFrom)


def top_level_statements(module: ast.Module) -> list[Statement]:
    """Return all but its docstring and its `if __name__ == "__main__"`, which a plug-in never needs."""
    statements = []
    for node in module.body:
        is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        is_script = isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"
        if is_text or (is_script and not getattr(node, "orelse", None)):
            continue
        first = min([node.lineno, *(decorator.lineno for decorator in getattr(node, "decorator_list", []))])
        lines = range(first, (node.end_lineno or first) + 1)
        statements.append(Statement(node, lines, _defined_names(node), _names_in([node])))
    return statements


def needed_names(statements: list[Statement], name: str) -> set[str]:
    """Return the names whose definitions must run for `name` to behave as it does in the whole module."""
    needed = {name}
    for statement in statements:
        if has_side_effects(statement):
            needed |= statement.defines | statement.uses
    while True:
        needed = _with_their_uses(statements, needed)
        # A definition that runs code, such as `table = fill(SHARED)`, may change what is needed.
        shared = {
            name for statement in statements if not statement.is_import for name in statement.defines & needed
        }
        meddling = set()
        for statement in statements:
            if _with_their_uses(statements, _used_on_import(statement.node)) & shared:
                meddling |= statement.defines
        if meddling <= needed:
            return needed
        needed |= meddling


def has_side_effects(statement: Statement) -> bool:
    """Return whether it may do more than give a name its value, so that every plug-in needs it."""
    if statement.is_import:
        return False
    for decorator in getattr(statement.node, "decorator_list", []):
        called = ast.unparse(decorator).partition("(")[0]
        if called.rpartition(".")[2] not in _PLAIN_DECORATORS:
            return True
    return not statement.defines


def bound_name(alias: ast.alias) -> str:
    """Return the name that an import gives: `np` for `numpy as np`, and `scipy` for `scipy.stats`."""
    return alias.asname or alias.name.partition(".")[0]


def _with_their_uses(statements: list[Statement], names: set[str]) -> set[str]:
    while True:
        used = {name for statement in statements if statement.defines & names for name in statement.uses}
        if used <= names:
            return names
        names = names | used


def _defined_names(node: ast.stmt) -> set[str]:
    """Return the names that a plain definition or an import gives. Any other statement gives none."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {bound_name(alias) for alias in node.names}
    if isinstance(node, ast.Assign):
        targets = node.targets
    elif isinstance(node, ast.AnnAssign):
        targets = [node.target]
    else:
        return set()
    changes_an_object = any(isinstance(inner, ast.Subscript | ast.Attribute) for inner in _walk(targets))
    return set() if changes_an_object else _names_in(targets)


def _used_on_import(node: ast.stmt) -> set[str]:
    """Return the names that a definition hands to code that runs when the module is imported."""
    if isinstance(node, ast.ClassDef):
        outside_methods = [inner for inner in node.body if not isinstance(inner, ast.FunctionDef)]
        return _names_in([*node.bases, *node.keywords, *_calls(outside_methods)])
    if isinstance(node, ast.FunctionDef):
        return _names_in(_calls([node.args]))
    return _names_in(_calls([node]))


def _calls(nodes: Iterable[ast.AST]) -> list[ast.AST]:
    return [inner for inner in _walk(nodes) if isinstance(inner, ast.Call)]


def _names_in(nodes: Iterable[ast.AST]) -> set[str]:
    return {inner.id for inner in _walk(nodes) if isinstance(inner, ast.Name)}


def _walk(nodes: Iterable[ast.AST]) -> list[ast.AST]:
    return [inner for node in nodes for inner in ast.walk(node)]
