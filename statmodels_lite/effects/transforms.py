"""The way back from the scale of a fit to that of its response."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..design.frozen import Design
from ..formula.evaluate import Scope, evaluate
from ..formula.learning import Memory
from ..formula.syntax import Call, Chain, Expression, Name, Unary, deparse, names_in
from ..formula.values import numbers, scalar
from ..inference.scales import Scale
from ..numerics.arrays import Floats
from ..numerics.digits import format_number
from ..numerics.links import LINKS

# Undoes one operation on rows of estimates and of their bounds, and gives its slopes.
type Undo = Callable[[Floats], tuple[Floats, Floats | float]]


class Step(NamedTuple):
    name: str  # with {} for what the operation was applied to
    undo: Undo
    kind: str = ""  # "log", "factor" or "shift", which decide whether differences become ratios


def _linear(name: str, slope: float, shift: float) -> Step:
    return Step(name, lambda x: (slope * x + shift, slope), "shift" if shift else "factor")


def _logarithm(name: str, base: float) -> Step:
    return Step(name, lambda x: (base**x, base**x * np.log(base)), "log")


def _power(name: str, power: float) -> Step:
    def undo(x: Floats) -> tuple[Floats, Floats]:
        # A bound stops at zero: beyond it lies no response, or the far side of a pole.
        sign = np.sign(x[0]) if power == -1 else np.sign(x) if power % 2 == 1 else 1
        size = np.where(np.isnan(x), np.nan, np.fmax(sign * x, 0))
        return sign * size ** (1 / power), size ** (1 / power - 1) / power

    return Step(name, undo)


def _link(name: str, link: str) -> Step:
    functions = LINKS[link]
    return Step(name, lambda x: (mu := functions.mean(x), functions.slope(x, mu)))


_STEPS = {
    "log": _logarithm("log({})", np.e),
    "log2": _logarithm("log2({})", 2),
    "log10": _logarithm("log10({})", 10),
    "log1p": Step("log1p({})", lambda x: (np.expm1(x), np.exp(x))),
    "exp": Step("exp({})", lambda x: (np.log(np.maximum(x, 0)), 1 / x)),
    "sqrt": _power("sqrt({})", 0.5),
    "asin": Step("asin({})", lambda x: (np.sin(np.clip(x, -np.pi / 2, np.pi / 2)), np.cos(x))),
    "atanh": Step("atanh({})", lambda x: (np.tanh(x), 1 / np.cosh(x) ** 2)),
    "asinh": Step("asinh({})", lambda x: (np.sinh(x), np.cosh(x))),
    "qlogis": _link("logit({})", "logit"),
    "qnorm": _link("probit({})", "probit"),
}
_OF_LINKS = {
    "log": _STEPS["log"],
    "sqrt": _STEPS["sqrt"],
    "inverse": _power("inverse({})", -1),
    "1/mu^2": _power("1/mu^2({})", -2),
}


class Transform(NamedTuple):
    name: str
    steps: tuple[Step, ...]
    estimate: str  # the name of a column on the response scale

    @np.errstate(all="ignore")
    def back(self, values: Floats) -> tuple[Floats, Floats]:
        """Of estimates and any bounds below them, with the slope at each estimate."""
        slopes = np.ones(values.shape)
        for step in self.steps:
            values, slope = step.undo(values)
            slopes = slopes * slope
        return values, slopes[0]

    @property
    def of_differences(self) -> Transform | None:
        """Differences of logs are ratios. No other transformation carries over."""
        if self.name in ("logit", "log odds ratio"):
            return Transform("log odds ratio", (_STEPS["log"],), "odds.ratio")
        kinds = [step.kind for step in self.steps]
        if [kind for kind in kinds if kind != "factor"] == ["log"]:
            return Transform(self.name, self.steps[: kinds.index("log") + 1], "ratio")
        return None


def transform_of(design: Design, scale: Scale, of_response: bool) -> Transform | None:
    """The link and then, if `of_response`, whatever the formula does to the response."""
    steps = _response_steps(design) if of_response else []
    name = "{}"
    for step in steps:
        name = name.format(step.name)
    name = name.replace("({})", "").format("mu") if steps else ""
    if scale.link != "identity":
        steps.insert(0, _OF_LINKS.get(scale.link) or _link("", scale.link))
        name = f"{name}[{scale.link}]" if name else scale.link
    estimate = scale.response_name if scale.link != "identity" else "response"
    return Transform(name, tuple(steps), estimate) if steps else None


def _response_steps(design: Design) -> list[Step]:
    node, recipe = design.formula.variables[design.response], design.recipe
    if design.classes or design.has_counts:
        return []
    if isinstance(node, Call) and node.function == "scale" and isinstance(node.operands[0], Name):
        ends: dict[str, Any] = dict.fromkeys(
            recipe.inputs[design.response], np.array([0.0, 2.0**20])
        )
        low, high = numbers(recipe.only([design.response]).evaluate(ends, 2)[design.response])
        spread = 2.0**20 / (high - low)
        name = f"scale({format_number(-low * spread, 3)}, {format_number(spread, 3)})"
        return [_linear(name, spread, -low * spread)]

    def constant(part: Expression) -> float | None:
        is_constant = recipe.types.keys().isdisjoint(names_in(part))
        return scalar(evaluate(part, Scope({}, recipe.env, Memory([])))) if is_constant else None

    steps = []
    while found := _peeled(node, constant):
        step, node = found
        steps += [step] if step else []
    # A mere change of units or of origin is the response that was meant.
    return steps if any(step.kind in ("", "log") for step in steps) else []


def _peeled(
    node: Expression, constant: Callable[[Expression], float | None]
) -> tuple[Step | None, Expression] | None:
    """The outermost operation and its operand, if it can be undone."""
    match node:
        case Call("I", (inner,)) | Unary("(" | "+", inner):
            return None, inner
        case Unary("-", inner):
            return _linear("-{}", -1, 0), inner
        case Call(function, (inner,)) if function in _STEPS:
            return _STEPS[function], inner
        case Call("log", (inner, base), ("", _)) if value := constant(base):
            return _logarithm(f"log({{}}, {deparse(base)})", value), inner
        case Chain(operators, operands):
            left = operands[0] if len(operands) == 2 else Chain(operators[:-1], operands[:-1])
            if (c := constant(operands[-1])) is not None and (
                step := _by_constant(operators[-1], c)
            ):
                return step, left
            if (c := constant(left)) is not None and (step := _of_constant(c, operators[-1])):
                return step, operands[-1]
    return None


def _by_constant(operator: str, c: float) -> Step | None:
    name = (
        f"{{}} {operator} {format_number(c)}"
        if operator in "+-"
        else f"{{}}{operator}{format_number(c)}"
    )
    if operator in "+-":
        return _linear(name, 1, -c if operator == "+" else c)
    if c and operator in "*/":
        return _linear(name, 1 / c if operator == "*" else c, 0)
    return _power(name, c) if c and operator == "^" else None


def _of_constant(c: float, operator: str) -> Step | None:
    if operator in "+*":
        return _by_constant(operator, c)
    if operator == "-":
        return _linear(f"{format_number(c)} - {{}}", -1, c)
    inverse = _power("", -1).undo
    return (
        Step(f"{format_number(c)}/{{}}", lambda x: (c * inverse(x)[0], -c / x**2))
        if operator == "/"
        else None
    )
