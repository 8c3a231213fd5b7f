"""Calls that mend what `diagnose` finds. Each must run on the fit that it is offered for."""

from collections.abc import Collection, Sequence

from ..design.frozen import Design, Numbers
from ..formula.syntax import Expression, Name, deparse
from ..numerics.families import binomial, gaussian, poisson
from .capabilities import HasWorkingFit
from .outliers import Extreme


def plain_predictors(design: Design) -> dict[str, Expression]:
    """The numeric predictors, each once: x stands for poly(x, 2), I(x^2) and x:z as well."""
    recipe, plain, covered = design.recipe, dict[str, Expression](), set[str]()
    numeric = {
        v: known for v in design.predictors if isinstance(known := design.variables[v], Numbers)
    }
    for label in sorted(numeric, key=lambda label: not isinstance(recipe.expressions[label], Name)):
        node, inputs = recipe.expressions[label], recipe.inputs[label]
        if covered.issuperset(inputs):
            continue
        covered.update(inputs)
        if len(numeric[label].names) == 1 or isinstance(node, Name):
            plain[label] = node
        else:
            bases = node.operands[:1] if len(inputs) == 1 else map(Name, inputs)  # type: ignore[union-attr]
            plain |= {deparse(base): base for base in bases}
    return plain


def made_from(design: Design, inputs: Collection[str]) -> list[str]:
    """The numeric predictors that read only these columns."""
    return [
        label
        for label in design.predictors
        if isinstance(design.variables[label], Numbers)
        and set(design.recipe.inputs[label]) <= set(inputs)
    ]


def _update(change: str) -> str:
    return f"update(fit, {change!r})"


def curve(fit: HasWorkingFit, base: Expression, replaced: Sequence[str], degree: int) -> str:
    """Put one polynomial in place of some variables, in every term that has any."""
    formula = fit.design.formula
    text = deparse(base, exact=True)
    old = [term for term in formula.terms if not set(term).isdisjoint(replaced)]
    if not old:
        power = text if isinstance(base, Name) else f"({text})"
        return _update(f"~ . + I({power}^2) + I({power}^3)")
    # Centring x would move the origin of x:g, unless g has a term of its own.
    margins = {frozenset(term).difference(replaced) for term in old}
    present = {*map(frozenset, formula.terms), *[frozenset[str]()] * formula.intercept}
    polynomial = f"poly({text}, {degree}{'' if margins <= present else ', raw = TRUE'})"
    others = (tuple(label for label in term if label not in replaced) for term in old)
    new = [f"{polynomial}:{formula.spell_terms([rest])}" if rest else polynomial for rest in others]
    removed = "".join(f" - {formula.spell_terms([term])}" for term in old)
    return _update(f"~ .{removed} + {' + '.join(dict.fromkeys(new))}")


def without_columns(fit: HasWorkingFit, inputs: Collection[str]) -> str:
    """Drop the terms that are made of these columns alone, and those that contain them."""
    design, formula = fit.design, fit.design.formula
    labels = {v for v in design.predictors if set(design.recipe.inputs[v]) == set(inputs)}
    old = [term for term in formula.terms if not labels.isdisjoint(term)]
    return _update("~ ." + "".join(f" - {formula.spell_terms([term])}" for term in old))


def without_rows(fit: HasWorkingFit, rows: Sequence[Extreme]) -> str:
    if not fit.rows.is_in_memory:
        return "Check the rows, and fit again with a subset that leaves them out."
    return f"Check the rows, and compare fit.without_rows({[row.position for row in rows]})"


def robust_errors(fit: HasWorkingFit, has_full_leverage: bool) -> str:
    covariance = 'vcov_hc(fit, "HC1")' if has_full_leverage else "vcov_hc"
    return f"fit.summary(vcov={covariance}), or model the log of the response"


def finite_estimates(fit: HasWorkingFit) -> str:
    is_logistic = fit.family == binomial
    return 'update(fit, method="firth")' if is_logistic else "Merge or drop the levels concerned."


def estimated_dispersion(fit: HasWorkingFit) -> str:
    if "family" not in fit.options:
        return "fit.summary(vcov=vcov_hc)"
    method = ', method="mle"' * (fit.options["method"] != "mle")
    return f"update(fit, family=quasi{fit.family}{method})"


def shrinkage(fit: HasWorkingFit) -> str:
    """For collinear terms that should all stay."""
    if fit.family not in (gaussian, binomial, poisson):
        return "replace the terms by their components from prcomp"
    others = ", or pcr" if fit.family == gaussian else ""
    return f"to keep all for prediction, ridge regression by cv_glmnet with alpha=0{others}"
