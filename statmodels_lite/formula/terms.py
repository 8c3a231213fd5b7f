"""From a formula to its terms, in R's order. Formulaic supplies the algebra of term sets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from formulaic.parser import DefaultOperatorResolver
from formulaic.parser.types import Factor, OrderedSet
from formulaic.parser.types import Term as Product

from ..errors import FormulaError
from .limits import MAX_TERMS, MAX_WIDE_COLUMNS
from .parser import Spelled, parse
from .syntax import Call, Chain, Expression, Name, Number, Text, Unary, deparse, names_in, walk

type Term = tuple[str, ...]  # the labels of its variables

_DOT = Name(".")
_PRODUCTS = {
    operator.symbol: operator.to_terms
    for operator in DefaultOperatorResolver().operators
    if operator.symbol in ("*", ":", "/")
}
_MODEL_OPERATORS = {"+", "-", "*", ":", "/", "^", "%in%"}


@dataclass(frozen=True, eq=False)
class Terms:
    text: str
    response: str | None
    intercept: bool
    terms: tuple[Term, ...]
    offsets: tuple[str, ...]
    variables: dict[str, Expression]  # by label, with those of removed terms
    has_dot: bool
    bars: tuple[Chain, ...] = ()  # the random terms, such as 1 | g

    def spell_terms(self, terms: Iterable[Term]) -> str:
        def source(label: str) -> str:
            node = self.variables[label]
            text = deparse(node, exact=True)
            return text if isinstance(node, Name | Call) else f"({text})"

        return " + ".join(":".join(map(source, term)) for term in terms)

    @property
    def spelled(self) -> str:
        """The formula, with "." written out."""
        return self.respelled() if self.has_dot else self.text

    def respelled(self) -> str:
        """The formula with its terms written out."""
        return self.spell(self.terms)

    def spell(self, terms: Iterable[Term]) -> str:
        """The formula of a model like this one, with other terms."""
        right = self.spell_terms([*terms, *((offset,) for offset in self.offsets)])
        right = " + ".join(
            [right] * bool(right) + [f"({deparse(bar, exact=True)})" for bar in self.bars]
        )
        left = deparse(self.variables[self.response], exact=True) if self.response else ""
        return Spelled(f"{left} ~ {right or '1'}{'' if self.intercept else ' - 1'}".strip())


@dataclass
class _Expansion:
    dot: Sequence[str]
    is_update: bool  # of a formula with a dot, which may stand for a single term
    intercept: bool = True
    variables: dict[str, Expression] = field(default_factory=dict)

    def variable(self, node: Expression) -> Any:
        label = deparse(node)
        self.variables.setdefault(label, node)
        return Product([Factor(label, eval_method="lookup")])

    def expand(self, node: Expression, adding: bool = True) -> Any:
        match node:
            case Name("."):
                _check_count(len(self.dot), MAX_WIDE_COLUMNS)
                return OrderedSet(self.variable(Name(name)) for name in self.dot)
            case Number(0 | 1 as value):
                self.intercept = bool(value) == adding
                return OrderedSet()
            case Number() | Text():
                raise FormulaError(
                    f"{deparse(node)} is not a term. Put arithmetic inside I(), as in I(x / 2), "
                    "and a column name with spaces in backticks."
                )
            case Unary("(" | "+", operand):
                return self.expand(operand, adding)
            case Unary("-", operand):
                self.expand(operand, not adding)
                return OrderedSet()
            case Unary("~") | Chain(("~", *_)):
                raise FormulaError("A formula has only one ~.")
            case Chain(("^",), (base, exponent)):
                return self.power(base, exponent, adding)
            case Chain(("+" | "-", *_) as operators, operands):
                terms: dict[Any, None] = {}
                for operator, operand in zip(("+", *operators), operands):
                    for term in self.expand(operand, adding == (operator == "+")):
                        terms.setdefault(term) if operator == "+" else terms.pop(term, None)
                    _check_count(len(terms), MAX_WIDE_COLUMNS)
                return OrderedSet(terms)
            case Chain(operators, operands) if _MODEL_OPERATORS.issuperset(operators):
                left = self.expand(operands[0], adding)
                for operator, operand in zip(operators, operands[1:]):
                    right = self.expand(operand, adding)
                    if len(left) == 1 and left == right and not self.is_update:
                        _refuse_power(operand, Number(2))
                    left = _multiply(operator, left, right)
                return left
        return OrderedSet([self.variable(node)])

    def power(self, base: Expression, exponent: Expression, adding: bool) -> Any:
        terms = result = self.expand(base, adding)
        if len(terms) == 1 and base != _DOT and not self.is_update:
            _refuse_power(base, exponent)
        if not (isinstance(exponent, Number) and exponent.value >= 1 and exponent.value % 1 == 0):
            raise FormulaError(f"The power {deparse(exponent)} must be a positive whole number.")
        for _ in range(min(int(exponent.value), len(terms)) - 1):
            result = _multiply(":", terms, result)
        return result


def _refuse_power(base: Expression, exponent: Expression) -> None:
    text = f"{deparse(base)}^{deparse(exponent)}"
    raise FormulaError(
        f"In a formula, {text} crosses {deparse(base)} with itself, which changes nothing. "
        f"For the power, write I({text})."
    )


def _check_count(count: int, limit: int = MAX_TERMS) -> None:
    if count > limit:
        raise FormulaError(
            "The formula expands to too many terms: the limit is "
            f"{limit if limit == MAX_WIDE_COLUMNS else MAX_TERMS:,}. "
            "Cross fewer variables, or lower the power."
        )


def _multiply(operator: str, left: Any, right: Any) -> Any:
    if not left or not right:
        return OrderedSet() if operator == ":" or not left else left
    if operator == "%in%":
        operator, right = ":", [Product(factor for term in right for factor in term.factors)]
    # Many products of a power coincide, so the work may exceed the terms that result.
    _check_count(len(left) * len(right), 10 * MAX_TERMS)
    terms = _PRODUCTS[operator](left, right)
    _check_count(len(terms))
    return terms


def _unwrapped(node: Expression) -> tuple[Expression, bool]:
    """The formula in `terms(formula, keep.order = TRUE)`, and whether its order is kept."""
    match node:
        case Call("terms" | "formula" | "as.formula", (inner,)):
            return parse(inner.value) if isinstance(inner, Text) else inner, False
        case Call("terms", (inner, Name("TRUE" | "T" | "FALSE" | "F" as flag)), (_, "keep.order")):
            return inner, flag.startswith("T")
    return node, False


def sides(formula: str) -> tuple[Expression | None, Expression]:
    if not isinstance(formula, str):
        raise FormulaError(
            f'The formula must be text such as "y ~ x", not {type(formula).__name__}. '
            "It comes first, before the data."
        )
    match _unwrapped(parse(formula))[0]:
        case Chain(("~",), (left, right)):
            return left, right
        case Unary("~", right):
            return None, right
    raise FormulaError(f'A formula needs exactly one ~, as in "y ~ x". Got {formula[:80]!r}.')


def expand(formula: str, columns: Iterable[str] = ()) -> Terms:
    """The terms of a formula, where "." stands for the columns that the response does not use."""
    sides(formula)
    return _expand(formula, tuple(columns) if "." in formula else ())


@lru_cache(maxsize=256)
def _expand(formula: str, columns: tuple[str, ...]) -> Terms:
    return _terms_of(*sides(formula), columns, keeps_order=_unwrapped(parse(formula))[1])


def _is_bar(node: Expression) -> bool:
    return isinstance(node, Chain) and node.operators[0] in ("|", "||")


def one_sided(right: Expression) -> Terms:
    return _terms_of(None, right)


def _columns_in(node: Expression) -> list[str]:
    """Also the y of `d$y`, `d[, "y"]` and `d[["y"]]`."""
    lookups = (p for p in walk(node) if isinstance(p, Call) and p.function in ("$", "[", "[["))
    named = (call.operands[-1] for call in lookups)
    return [*names_in(node), *(name.value for name in named if isinstance(name, Text))]


def _terms_of(
    left: Expression | None,
    right: Expression,
    columns: Sequence[str] = (),
    is_update: bool = False,
    keeps_order: bool = False,
) -> Terms:
    taken = _columns_in(left) if left else []
    expansion = _Expansion([name for name in columns if name not in taken], is_update)
    response = deparse(left) if left else None
    if left:
        expansion.variable(left)
    products = expansion.expand(right)
    variables = expansion.variables
    order = {label: position for position, label in enumerate(variables)}
    terms = [tuple(sorted((f.expr for f in p.factors), key=order.__getitem__)) for p in products]
    bars = {label: node for label, node in variables.items() if _is_bar(node)}
    if crossed := [term for term in terms if len(term) > 1 and not bars.keys().isdisjoint(term)]:
        raise FormulaError(
            f"{':'.join(crossed[0])}: a random term is added, and cannot be crossed."
        )
    random = tuple(node for term in terms if isinstance(node := bars.get(term[0]), Chain))
    if bars:
        terms = [term for term in terms if term[0] not in bars]
        variables = {label: node for label, node in variables.items() if label not in bars}
    offsets = {
        label: None
        for term in terms
        for label in term
        if isinstance(node := variables[label], Call) and node.function == "offset"
    }
    kept = [term for term in terms if term != (response,) and offsets.keys().isdisjoint(term)]
    text = f"{response} ~ {deparse(right)}" if left else f"~{deparse(right)}"
    ordered = tuple(kept if keeps_order else sorted(kept, key=len))
    has_dot = "." in names_in(right)
    return Terms(
        text, response, expansion.intercept, ordered, tuple(offsets), variables, has_dot, random
    )


def updated(old: Terms, change: str) -> Terms:
    """Apply a formula in which "." stands for the same side of the old one."""
    old_left, old_right = sides(old.respelled())
    left, right = sides(change)
    if old_left and left and left != _DOT:
        old_left = _substitute(left, old_left)
    _terms_of(None, right, (" a", " b"))  # What is written beside the dot is checked as it stands.
    return _terms_of(old_left, _substitute(right, old_right), is_update=True)


def _substitute(node: Expression, value: Expression) -> Expression:
    match node:
        case Name("."):
            return Unary("(", value) if isinstance(value, Chain | Unary) else value
        case Unary(operator, operand):
            return Unary(operator, _substitute(operand, value))
        case Chain(operators, operands):
            return Chain(operators, tuple(_substitute(part, value) for part in operands))
        case Call(function, operands, keywords):
            parts = (value if part == _DOT else _substitute(part, value) for part in operands)
            return Call(function, tuple(parts), keywords)
    return node


def uses_contrasts(
    terms: Sequence[Term], intercept: bool, factors: Iterable[str]
) -> list[dict[str, bool]]:
    """R's rule for each factor of each term: contrasts if true, else one dummy per level.

    Contrasts serve where an earlier term holds the rest of this one. Without an intercept,
    the first factor stands in for it.
    """
    is_factor, earlier, result = set(factors), list[set[str]](), []
    for term in terms:
        flags = {}
        for label in filter(is_factor.__contains__, term):
            rest = set(term) - {label}
            flags[label] = intercept and (not rest or any(rest <= other for other in earlier))
            intercept = True
        earlier.append(set(term))
        result.append(flags)
    return result
