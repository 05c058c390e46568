"""Tells which of a module's top-level statements one of its names needs."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass

# These change only what they decorate, or what inherits from them. Others may register it somewhere.
_PLAIN_DECORATORS = {
    "cache",
    "lru_cache",
    "dataclass",
    "no_grad",
    "inference_mode",
    "compile",
    "script",
    "jit",
    "njit",
}
_PLAIN_BASES = {"Module", "Function", "NamedTuple", "Exception", "object"}


@dataclass(frozen=True)
class Statement:
    node: ast.stmt
    lines: range  # counted from 1, with any decorators
    defines: set[str]
    uses: set[str]
    has_side_effects: bool  # whether it may do more than give a name its value

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, ast.Import | ast.ImportFrom)


def top_level_statements(module: ast.Module) -> list[Statement]:
    """Return all but its docstring and its `if __name__ == "__main__"`, which a plug-in never needs."""
    statements = []
    for node in module.body:
        is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        is_script = (
            isinstance(node, ast.If)
            and ast.unparse(node.test) == "__name__ == '__main__'"
            and not node.orelse
        )
        if is_text or is_script:
            continue
        first = min([node.lineno, *(decorator.lineno for decorator in getattr(node, "decorator_list", []))])
        lines = range(first, (node.end_lineno or first) + 1)
        statements.append(
            Statement(node, lines, _defined_names(node), _names_in([node]), _has_side_effects(node))
        )
    return statements


def needed_names(statements: list[Statement], name: str) -> set[str]:
    """Return the names whose definitions must run for `name` to behave as it does in the whole module."""
    needed = {name}
    while True:
        used = set()
        for statement in statements:
            if statement.has_side_effects or statement.defines & needed:
                used |= statement.uses
        if used <= needed:
            return needed
        needed |= used


def bound_name(alias: ast.alias) -> str:
    """Return the name that an import gives: `np` for `numpy as np`, and `scipy` for `scipy.stats`."""
    return alias.asname or alias.name.partition(".")[0]


def _defined_names(node: ast.stmt) -> set[str]:
    match node:
        case ast.FunctionDef() | ast.ClassDef():
            return {node.name}
        case ast.Import() | ast.ImportFrom():
            return {bound_name(alias) for alias in node.names}
        case ast.Assign():
            return _names_in(node.targets)
        case ast.AnnAssign():
            return _names_in([node.target])
    return set()


def _has_side_effects(node: ast.stmt) -> bool:
    """Return false only for an import, or for a definition that calls nothing when it is made."""
    match node:
        case ast.Import() | ast.ImportFrom() | ast.Pass() | ast.Expr(value=ast.Constant()):
            return False
        case ast.FunctionDef():
            return not _are_among(node.decorator_list, _PLAIN_DECORATORS) or _contains([node.args], ast.Call)
        case ast.ClassDef():
            is_plain = _are_among(node.decorator_list, _PLAIN_DECORATORS) and _are_among(
                node.bases, _PLAIN_BASES
            )
            return not is_plain or bool(node.keywords) or any(_has_side_effects(inner) for inner in node.body)
        case ast.Assign(targets=targets):
            return _contains([node], ast.Call) or _contains(targets, ast.Subscript, ast.Attribute)
        case ast.AnnAssign(target=ast.Name()):
            return _contains([node], ast.Call)
    return True


def _are_among(expressions: list[ast.expr], names: set[str]) -> bool:
    """Return whether each, such as `torch.no_grad()`, ends in one of these names."""
    return all(
        ast.unparse(expression).partition("(")[0].rpartition(".")[2] in names for expression in expressions
    )


def _contains(nodes: Iterable[ast.AST], *kinds: type[ast.AST]) -> bool:
    return any(isinstance(inner, kinds) for node in nodes for inner in ast.walk(node))


def _names_in(nodes: Iterable[ast.AST]) -> set[str]:
    return {inner.id for node in nodes for inner in ast.walk(node) if isinstance(inner, ast.Name)}
