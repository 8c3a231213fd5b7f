"""Evaluate a variable by walking its tree over a table of known functions."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import FormulaError, ModelError, listing, suggestion
from . import operators
from .contrasts import CONTRASTS
from .functions import FUNCTIONS
from .learning import Memory
from .syntax import Call, Chain, Empty, Expression, Name, Number, Text, Unary, deparse, names_in
from .values import Factor, Logical, Temporal, Value

CONSTANTS: dict[str, Any] = {
    **dict.fromkeys(["TRUE", "T"], Logical(np.array([True]))),
    **dict.fromkeys(["FALSE", "F"], Logical(np.array([False]))),
    "NA": Logical(np.array([np.nan])),
    "Inf": np.array([np.inf]),
    "pi": np.array([np.pi]),
    "NULL": None,
    **{spelt: Factor.of_text([name]) for name in CONTRASTS for spelt in (name, f"contr.{name}")},
}
_SIGNATURES = {name: inspect.signature(function) for name, function in FUNCTIONS.items()}
LEARNERS = {name for name, signature in _SIGNATURES.items() if "memory" in signature.parameters}
_IN_R = {
    "Q": "Put the name in backticks.",
    "Treatment": 'Write relevel(factor(x), ref = "level").',
    "Sum": "Write C(x, contr.sum).",
    "center": "Write scale(x, scale = FALSE).",
    "standardize": "Write scale(x).",
    "Error": "Strata are for aov.",
    "s": "For a smooth curve, write ns(x, df = 4).",
}


@dataclass
class Scope:
    columns: Mapping[str, Value]
    env: Mapping[str, Any]  # values, and functions from values to a value
    memory: Memory
    rows: int = 0

    def evaluate(self, node: Expression) -> Value:
        value = self._value(node)
        if isinstance(value, Temporal) and self._reads_data(node):
            self.memory.time_unit = value.seconds_per_unit
        return value

    def _reads_data(self, node: Expression) -> bool:
        return any(name in self.columns for name in names_in(node))

    def _memory_for(self, node: Expression) -> Memory:
        """What constants give is not worth keeping."""
        return self.memory if self._reads_data(node) else Memory([])

    def _value(self, node: Expression) -> Value:
        match node:
            case Name(name):
                for names in (self.columns, self.env, CONSTANTS):
                    if names.get(name) is not None and not callable(names[name]):
                        return names[name]
                raise FormulaError(f"{name} is not a value that can stand here.")
            case Empty():
                raise FormulaError("an argument is missing.")
            case Number(value):
                return np.array([value])
            case Text(text):
                return Factor.of_text([text])
            case Unary(operator, operand):
                return operators.prefix(operator, self.evaluate(operand))
            case Chain(symbols, operands):
                result = self.evaluate(operands[0])
                for symbol, operand in zip(symbols, operands[1:]):
                    right, memory = self.evaluate(operand), self.memory
                    if symbol == "%in%":
                        memory = self._memory_for(operand)
                    elif isinstance(right, Temporal):
                        memory = self._memory_for(node)
                    result = operators.infix(symbol, result, right, memory, self.rows)
                return result
        assert isinstance(node, Call)
        return self._call(node)

    def _argument(self, function: str, is_own: bool, keyword: str, node: Expression) -> Any:
        if isinstance(node, Empty) and not (is_own or function == "cbind"):
            return node
        is_null = keyword and node == Name("NULL") and function in LEARNERS
        return None if is_null else self.evaluate(node)

    def _call(self, call: Call) -> Value:
        name = call.function.rpartition("::")[2]
        is_own = callable(self.env.get(name))
        if not is_own and name not in FUNCTIONS:
            raise FormulaError(_unknown_function(name))
        arguments: list[tuple[str, Any]] = [
            (keyword, self._argument(name, is_own, keyword, node))
            for keyword, node in zip(call.keywords, call.operands)
        ]
        if is_own:
            return self.env[name](
                self.rows if self._reads_data(call) else 0,
                *(v for k, v in arguments if not k),
                **dict(filter(_named, arguments)),
            )
        if name == "cbind":  # names its columns after its arguments
            arguments = [
                (keyword or (node.name if isinstance(node, Name) else ""), value)
                for (keyword, value), node in zip(arguments, call.operands)
            ]
            return FUNCTIONS[name](arguments)
        return _apply(name, arguments, {"memory": self._memory_for(call), "rows": self.rows})


def _named(argument: tuple[str, Value]) -> bool:
    return bool(argument[0])


def _unknown_function(name: str) -> str:
    last = name.rpartition(".")[2]
    if name.startswith(("np.", "numpy.", "math.")) and last in FUNCTIONS:
        return f"formulas are written in R, so write {last}(...) for {name}(...)."
    hint = (
        f" {_IN_R[name]}"
        if name in _IN_R
        else suggestion(name, (f for f in FUNCTIONS if f[0].isalpha()))
    )
    return f"unknown function {name}.{hint} Pass a function of your own as env={{{name!r}: ...}}."


def _apply(name: str, arguments: list[tuple[str, Value]], context: dict[str, Any]) -> Value:
    """Match arguments as R does: by name or the start of one, then the rest by position."""
    function = FUNCTIONS[name]
    signature = _SIGNATURES[name]
    parameters = [p for p in signature.parameters.values() if p.kind != p.VAR_POSITIONAL]
    known = {
        p.name.rstrip("_").replace("_", "."): p.name for p in parameters if p.name not in context
    }
    named = {key: value for key, value in context.items() if key in signature.parameters}
    for keyword, value in filter(_named, arguments):
        wanted = keyword.lower().replace("_", ".")
        matches = [wanted] if wanted in known else [key for key in known if key.startswith(wanted)]
        if len(matches) != 1:
            raise FormulaError(f"{name} has no argument {keyword}. It takes {listing(known)}.")
        default = signature.parameters[known[matches[0]]].default
        if value is None and not isinstance(default, str | None):
            raise FormulaError(f"{keyword} cannot be NULL.")
        named[known[matches[0]]] = value
    rest = [value for keyword, value in arguments if not keyword]
    leading = []
    for parameter in parameters:
        if parameter.kind == parameter.POSITIONAL_OR_KEYWORD and rest:
            leading.append(named.pop(parameter.name) if parameter.name in named else rest.pop(0))
            if isinstance(leading[-1], Empty) and parameter.default is not parameter.empty:
                leading[-1] = parameter.default
    if any(isinstance(value, Empty) for value in (*leading, *rest)):
        raise FormulaError(f"an argument of {name} is missing.")
    try:
        signature.bind(*leading, *rest, **named)
    except TypeError as error:
        raise FormulaError(f"{name} got the wrong arguments: {error}.") from None
    return function(*leading, *rest, **named)


def evaluate(node: Expression, scope: Scope) -> Value:
    try:
        return scope.evaluate(node)
    except ModelError as error:
        raise type(error)(f"In {deparse(node)[:200]}: {error}") from error.__cause__
