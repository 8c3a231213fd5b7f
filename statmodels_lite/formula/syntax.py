"""The tree of an R expression, and its text as R would write it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..numerics.digits import format_number


@dataclass(frozen=True)
class Name:
    name: str


@dataclass(frozen=True)
class Number:
    value: float
    integer: bool = False


@dataclass(frozen=True)
class Text:
    value: str


@dataclass(frozen=True)
class Unary:
    """A prefix operator, or "(" for brackets."""

    operator: str
    operand: Expression


@dataclass(frozen=True)
class Chain:
    """Operands joined left to right by operators of one precedence. A long sum stays flat."""

    operators: tuple[str, ...]
    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class Call:
    """Also `x$name`, `x[...]` and `x[[...]]`, whose function is "$", "[" or "[["."""

    function: str
    operands: tuple[Expression, ...]
    keywords: tuple[str, ...]  # "" for an argument given by position


@dataclass(frozen=True)
class Empty:
    """An argument that is left out, as in x[, 1]."""


Expression = Name | Number | Text | Unary | Chain | Call | Empty

NAME = r"(?:[^\W\d_]|\.(?!\d))[\w.]*"
_UNSPACED = {"/", "^", ":", "%%", "%/%"}


def backticked(name: str) -> str:
    if re.fullmatch(NAME, name):
        return name
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def deparse(node: Expression, exact: bool = False) -> str:
    """R's spelling of an expression. `exact` keeps digits beyond the 15 that R shows."""
    match node:
        case Name(name):
            return backticked(name)
        case Number(value, True):
            return f"{value:.0f}L"
        case Number(value):
            text = format_number(value, 15)
            return repr(value) if exact and float(text) != value else text
        case Text(value):
            return json.dumps(value, ensure_ascii=False)
        case Empty():
            return ""
        case Call("$", (source, Text(name))):
            return f"{deparse(source, exact)}${backticked(name)}"
        case Unary("(", operand):
            return f"({deparse(operand, exact)})"
        case Unary(operator, operand):
            return operator + deparse(operand, exact)
    parts = [deparse(operand, exact) for operand in children(node)]
    if isinstance(node, Call):
        named = [
            f"{backticked(k)} = {part}" if k else part for k, part in zip(node.keywords, parts)
        ]
        if node.function in ("[", "[["):
            return f"{parts[0]}{node.function}{', '.join(named[1:])}{']' * len(node.function)}"
        return f"{'::'.join(map(backticked, node.function.split('::')))}({', '.join(named)})"
    assert isinstance(node, Chain)
    joints = [op if op in _UNSPACED else f" {op} " for op in node.operators]
    return "".join(part + joint for part, joint in zip(parts, [*joints, ""]))


def children(node: Expression) -> tuple[Expression, ...]:
    if isinstance(node, Unary):
        return (node.operand,)
    return node.operands if isinstance(node, Chain | Call) else ()


def walk(node: Expression) -> Iterator[Expression]:
    pending = [node]
    while pending:
        yield (current := pending.pop())
        pending.extend(reversed(children(current)))


def names_in(node: Expression) -> list[str]:
    if isinstance(node, Name):
        return [node.name]
    return list(dict.fromkeys(part.name for part in walk(node) if isinstance(part, Name)))


def functions_in(node: Expression) -> set[str]:
    return {part.function.rpartition("::")[2] for part in walk(node) if isinstance(part, Call)}
