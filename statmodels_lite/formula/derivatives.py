"""The derivative of an expression in one of its columns, by the chain rule along its tree.

A derivative is an array of columns × rows. None stands for one that is zero wherever it exists:
that of a constant, of a label or of a step.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..numerics.arrays import DIFFERENCE_STEP, Floats
from .evaluate import Scope
from .syntax import Call, Chain, Expression, Name, Unary, children, names_in
from .values import Factor, Logical, Matrix, Temporal, Value, numbers

type Slope = Floats | None

_KNOWN: dict[str, Callable[[Floats], Any]] = {
    **dict.fromkeys(["I", "offset", "(", "+"], lambda x: 1),
    "-": lambda x: -1,
    "abs": np.sign,
    "exp": np.exp,
    "expm1": np.exp,
    "log": lambda x: 1 / x,
    "log2": lambda x: 1 / (x * np.log(2)),
    "log10": lambda x: 1 / (x * np.log(10)),
    "log1p": lambda x: 1 / (1 + x),
    "sqrt": lambda x: 0.5 / np.sqrt(x),
    "qlogis": lambda x: 1 / (x * (1 - x)),
}
# The derivatives of an operator in its left operand, and in its right one.
_PARTIALS: dict[str, tuple[Callable[[Floats, Floats], Any], ...]] = {
    "+": (lambda a, b: 1, lambda a, b: 1),
    "-": (lambda a, b: 1, lambda a, b: -1),
    "*": (lambda a, b: b, lambda a, b: a),
    "/": (lambda a, b: 1 / b, lambda a, b: -a / b / b),
    "^": (lambda a, b: np.where(b == 0, 0, b * a ** (b - 1)), lambda a, b: a**b * np.log(a)),
    "%%": (lambda a, b: 1, lambda a, b: -np.floor(a / b)),
    "log": (lambda a, b: 1 / (a * np.log(b)), lambda a, b: -np.log(a) / (b * np.log(b) ** 2)),
}
_STEPS = {"floor", "ceiling", "round", "trunc", "sign", "as.integer", "as.Date", "cut", "%/%"}


def differentiate(node: Expression, scope: Scope, name: str, spread: float) -> tuple[Value, Slope]:
    """The value and its derivative. `spread` is about how far the column varies.

    A function with no rule here, such as a spline, is differenced over a small share of that.
    """
    if node == Name(name):
        return (value := scope.evaluate(node)), np.ones_like(as_columns(value))
    if name not in names_in(node):
        return scope.evaluate(node), None
    if isinstance(node, Chain) and len(node.operators) > 1:
        left = Chain(node.operators[:-1], node.operands[:-1])
        node = Chain(node.operators[-1:], (left, node.operands[-1]))
    found = {
        i: differentiate(operand, scope, name, spread)
        for i, operand in enumerate(children(node))
        if not scope.columns.keys().isdisjoint(names_in(operand))
    }
    asked = scope.memory.asked

    def applied(step: Any = None) -> Value:
        """The outermost operation alone, with its operands moved along their derivatives."""
        operands = {f"({i})": _moved(value, slope, step) for i, (value, slope) in found.items()}
        scope.memory.asked = asked
        inner = replace(scope, columns={**scope.columns, **operands})
        return inner.evaluate(_with_operands(node, {i: Name(f"({i})") for i in found}))

    value, slopes = applied(), {i: slope for i, (_, slope) in found.items() if slope is not None}
    operation = _operation(node)
    if not slopes or isinstance(value, Factor | Logical) or operation in _STEPS:
        return value, None

    def operands() -> list[Floats]:
        nodes = enumerate(children(node))
        return [as_columns(found[i][0] if i in found else scope.evaluate(n)) for i, n in nodes]

    count, is_plain = (
        len(children(node)),
        not any(isinstance(v, Temporal) for v, _ in found.values()),
    )
    if is_plain and count == 1 and operation in _KNOWN:
        return value, _KNOWN[operation](*operands()) * slopes[0]
    if is_plain and count == 2 and operation in _PARTIALS and _is_in_order(node):
        pair = operands()
        return value, np.sum([_PARTIALS[operation][i](*pair) * own for i, own in slopes.items()], 0)
    step = _step(list(slopes.values()), spread)
    slope = (as_columns(applied(step)) - as_columns(applied(-step))) / (2 * step)
    return value, slope if slope.shape[1] == scope.rows else None  # A mean is a constant.


def as_columns(value: Value) -> Floats:
    return np.array(value.columns, float) if isinstance(value, Matrix) else numbers(value)[None]


def _operation(node: Expression) -> str:
    if isinstance(node, Call):
        return node.function.rpartition("::")[2]
    assert isinstance(node, Unary | Chain)
    return node.operator if isinstance(node, Unary) else node.operators[0]


def _is_in_order(node: Expression) -> bool:
    return not (isinstance(node, Call) and node.keywords[0])


def _with_operands(node: Expression, changes: dict[int, Expression]) -> Expression:
    operands = tuple(changes.get(i, operand) for i, operand in enumerate(children(node)))
    if isinstance(node, Unary):
        return replace(node, operand=operands[0])
    assert isinstance(node, Chain | Call)
    return replace(node, operands=operands)


def _moved(value: Value, slope: Slope, step: Any) -> Value:
    if slope is None or step is None:
        return value
    moved = as_columns(value) + step * slope
    if isinstance(value, Matrix):
        return replace(value, columns=tuple(moved))
    return replace(value, values=moved[0]) if isinstance(value, Temporal) else moved[0]


def _step(slopes: list[Floats], spread: float) -> Floats:
    """For each row: shorter where an operand is steeper than usual, as log(x) is near 0."""
    steepness = np.fmax.reduce(np.abs(np.vstack(slopes)), initial=0)
    usual = np.median(steepness[steepness > 0][:1000]) if steepness.any() else 1
    # A power of two is added to a large value, such as a time, without rounding.
    return 2 ** np.floor(np.log2(DIFFERENCE_STEP * spread / np.fmax(steepness / usual, 1)))
