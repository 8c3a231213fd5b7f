"""lme4's random terms: (slopes | group)."""

from typing import NamedTuple

from ..errors import FormulaError
from .parser import parse
from .syntax import Call, Chain, Expression, Name, Number, Text, Unary, deparse
from .terms import Terms, one_sided

GROUP = "(group) "  # leads the label of a variable that is a grouping factor


class RandomTerm(NamedTuple):
    slopes: Terms
    group: str  # as lme4 names it
    parts: tuple[Expression, ...]  # whose combinations are the groups

    @property
    def label(self) -> str:
        return GROUP + self.group

    @property
    def variables(self) -> dict[str, Expression]:
        if len(self.parts) == 1:
            return {**self.slopes.variables, self.label: Call("as.factor", self.parts, ("",))}
        options: dict[str, Expression] = {
            "drop": Name("TRUE"),
            "sep": Text(":"),
            "lex.order": Name("TRUE"),
        }
        keywords = ("",) * len(self.parts) + tuple(options)
        return {
            **self.slopes.variables,
            self.label: Call("interaction", (*self.parts, *options.values()), keywords),
        }


def random_terms(formula: Terms) -> list[RandomTerm]:
    """With a / b written out as b:a and a, and with a term for each side of ||."""
    found: dict[tuple[str, str], RandomTerm] = {}
    for bar in formula.bars:
        if (
            len(bar.operands) > 2
            or (slopes := one_sided(bar.operands[0])).bars
            or slopes.offsets
            or slopes.has_dot
        ):
            raise FormulaError(
                "Write each random term in brackets of its own, as in x + (1 | g), not "
                f"{deparse(bar)}."
            )
        if not (slopes.intercept or slopes.terms):
            raise FormulaError(f"({deparse(bar)}) has no random effect.")
        pieces = [slopes]
        if bar.operators == ("||",):
            pieces = [one_sided(Number(1))] * slopes.intercept
            pieces += [
                one_sided(parse(f"0 + {slopes.spell_terms([term])}")) for term in slopes.terms
            ]
        for own in pieces:
            for parts in _groups(bar.operands[1]):
                name = ":".join(
                    part.name if isinstance(part, Name) else deparse(part) for part in parts
                )
                found.setdefault((own.respelled(), name), RandomTerm(own, name, parts))
    return list(found.values())


def random_variables(formula: Terms) -> dict[str, Expression]:
    return {label: node for term in random_terms(formula) for label, node in term.variables.items()}


def _groups(node: Expression) -> list[tuple[Expression, ...]]:
    match node:
        case Name() | Call() if node != Name("."):
            return [(node,)]
        case Unary("(", inner):
            return _groups(inner)
        case Chain(operators, operands) if set(operators) == {"/"}:
            nested = _groups(operands[0])
            for operand in operands[1:]:
                nested = [*(parts + nested[0] for parts in _groups(operand)), *nested]
            return nested
        case Chain(operators, operands) if set(operators) == {":"}:
            if all(len(_groups(operand)) == 1 for operand in operands):
                return [tuple(part for operand in operands for part in _groups(operand)[0])]
    raise FormulaError(
        f"{deparse(node)} is no grouping factor. Write a, a:b or a/b after the bar, and for "
        "crossed "
        "factors (1 | a) + (1 | b)."
    )
