"""Dropping and adding single terms, always on the same rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..design.frozen import Categories
from ..errors import ArgumentError, DataError, FormulaError, ModelError, check_number, listing
from ..formula.syntax import Expression
from ..formula.terms import Term, Terms, updated, uses_contrasts
from ..numerics.distributions import chi_squared_tail, f_tail
from ..report.results import AnovaTable, Table
from .anova import chosen_test
from .capabilities import HasLikelihood, HasWorkingFit, Submodel
from .model import Model


def read_scope(fit: Model, scope: Any) -> Terms:
    """A scope given as a formula, a fit, or a list of term labels."""
    if isinstance(scope, Model):
        return scope.design.formula
    if not isinstance(scope, str) and not (
        np.iterable(scope) and all(isinstance(label, str) for label in scope)
    ):
        raise ArgumentError("A scope is a formula, a fit, or a list of term labels.")
    text = scope if isinstance(scope, str) else " + ".join(scope) or "1"
    return updated(fit.design.formula, text if "~" in text else f"~ {text}")


def on_same_rows[AnyFit: Model](fit: AnyFit, formula: Terms, terms: Iterable[Term]) -> AnyFit:
    terms = list(terms)
    complete_in: dict[str, Expression] = {}
    if fit.rows.dropped:
        complete_in = {**fit.arguments.complete_in, **fit.design.formula.variables}
    contrasts = fit.arguments.contrasts_for(terms)
    return fit.refit(formula=formula.spell(terms), complete_in=complete_in, contrasts=contrasts)


def enlarged[Fit: HasLikelihood](fit: Fit, upper: Terms) -> Fit:
    formula = updated(fit.design.formula, f"~ . + {upper.spell_terms(upper.terms) or '.'}")
    if len(formula.terms) == len(fit.design.terms):
        return fit
    fit.check_comparable()
    largest = on_same_rows(fit, formula, formula.terms)
    if largest.rows.size != fit.rows.size:
        raise DataError(
            f"The fit has {fit.rows.size} rows, but the scope is complete in {largest.rows.size}. "
            "Fit the model to those rows first, as with data.dropna()."
        )
    return largest


@dataclass
class Candidates:
    """The models made of some terms of the largest, which are known by their positions."""

    largest: HasLikelihood
    known: dict[frozenset[int], Submodel] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.terms = self.largest.design.formula.terms
        self.sets = [frozenset(term) for term in self.terms]

    def positions(self, terms: Iterable[Term]) -> list[int]:
        if unknown := [":".join(term) for term in terms if frozenset(term) not in self.sets]:
            raise FormulaError(f"The model does not have the term {listing(unknown)}.")
        return [self.sets.index(frozenset(term)) for term in terms]

    def fit(self, model: Sequence[int], recoded: bool = True) -> Submodel:
        """With `recoded`, factors are coded as the smaller formula would code them."""
        if (key := frozenset(model)) not in self.known:
            order = sorted(model)
            if recoded and self._codes_differ(order):
                terms = [self.terms[t] for t in order]
                refitted = on_same_rows(self.largest, self.largest.design.formula, terms)
                self.known[key] = refitted.with_nuisance_of(self.largest).whole
            else:
                self.known[key] = self.largest.submodel(order)
        return self.known[key]

    def _codes_differ(self, model: Sequence[int]) -> bool:
        design = self.largest.design
        factors = [v for v, known in design.variables.items() if isinstance(known, Categories)]
        own = uses_contrasts([self.terms[t] for t in model], design.intercept, factors)
        return any(
            coding is not None and flags[label] != (len(coding.names) < coding.levels)
            for t, flags in zip(model, own)
            for label, coding in zip(self.terms[t], design.terms[t].codings)
        )

    def droppable(self, model: Sequence[int]) -> list[int]:
        return [t for t in model if not any(self.sets[t] < self.sets[u] for u in model)]

    def addable(self, model: Sequence[int], scope: Sequence[int]) -> list[int]:
        absent = [t for t in scope if t not in model]
        return [t for t in absent if not any(self.sets[u] < self.sets[t] for u in absent)]

    def label(self, term: int) -> str:
        return ":".join(self.terms[term])


def changes(
    fit: HasLikelihood, models: Mapping[str, Submodel], criterion: float, k: float, test: str | None
) -> pd.DataFrame:
    """A row for the current model, which comes first, and one for each neighbour."""
    current, *neighbours = every = list(models.values())
    deviances, ranks = np.array([(model.deviance, model.rank) for model in every], float).T
    misfit = fit.misfit(every)
    direction, df = np.sign(ranks - ranks[0]), np.abs(ranks - ranks[0])
    df[0] = direction[0] = np.nan
    gain = np.maximum((deviances[0] - deviances) * direction, 0)
    ratio = np.maximum((misfit[0] - misfit) * direction, 0)
    known = {"Df": df, "Sum of Sq": gain, "RSS": deviances, "Deviance": deviances}
    if not np.isnan(criterion):
        known["AIC"] = criterion + misfit - misfit[0] + k * (ranks - ranks[0])
    shown = fit.conventions.single_terms
    columns = {name: known[name] for name in shown if name in known}
    if test == "F":
        if not isinstance(fit, HasWorkingFit):
            raise ModelError('This model has no dispersion to estimate. Use test="Chisq".')
        df_larger = fit.df_total - np.maximum(ranks, ranks[0])
        ratio = gain / df / (np.where(direction > 0, deviances, deviances[0]) / df_larger)
        columns |= {"F value": ratio, "Pr(>F)": f_tail(ratio, df, df_larger)}
    elif test == "Rao":
        pairs = (sorted((other, current), key=lambda model: model.rank) for other in neighbours)
        ratio = np.array([np.nan, *(fit.score_statistic(*pair) for pair in pairs)]) / fit.dispersion
        columns["Rao score" if fit.fixed_dispersion else "scaled Rao sc."] = ratio
    elif test and "LRT" in shown:
        columns["LRT" if fit.fixed_dispersion else "scaled dev."] = ratio
    if test in ("Chisq", "Rao"):
        columns["Pr(>Chi)"] = chi_squared_tail(ratio, df)
    return pd.DataFrame(columns, list(models))


def _single_terms(
    fit: HasLikelihood, models: Mapping[str, Submodel], k: float, test: str | None, what: str
) -> Table:
    check_number("k", k)
    table = changes(fit, {"<none>": fit.whole, **models}, fit.criterion(k), k, test)
    return AnovaTable(table, [f"Single term {what}", "\nModel:", fit.design.formula.spelled])


@np.errstate(all="ignore")
def drop1(fit: HasLikelihood, scope: Any = None, test: str | None = None, k: float = 2) -> Table:
    """The effect of dropping each term that no other contains.

    Parameters
    ----------
    scope
        The terms to try instead, as a formula or a list of labels.
    test
        "F", "Chisq", or "Rao" for the score test.
    k
        The penalty for each parameter in the AIC.

    Returns
    -------
    Table
        A row for the model as it is, and one for each term. Its `table` is a DataFrame.

    Examples
    --------
    >>> drop1(lm("mpg ~ horsepower + weight", datasets.load("Auto")), test="F")
    Single term deletions
    <BLANKLINE>
    Model:
    mpg ~ horsepower + weight
               Df Sum of Sq    RSS    AIC F value    Pr(>F)
    <none>                  6993.8 1135.6
    horsepower  1    327.39 7321.2 1151.5  18.209 2.488e-05 ***
    weight      1   2392.07 9385.9 1248.9 133.048 < 2.2e-16 ***
    ---
    Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1
    """
    test = chosen_test(test, None)
    candidates, model = Candidates(fit), range(len(fit.design.terms))
    tried = (
        candidates.droppable(model)
        if scope is None
        else candidates.positions(read_scope(fit, scope).terms)
    )
    models = {
        candidates.label(t): candidates.fit([u for u in model if u != t], recoded=False)
        for t in tried
    }
    return _single_terms(fit, models, k, test, "deletions")


@np.errstate(all="ignore")
def add1(fit: HasLikelihood, scope: Any, test: str | None = None, k: float = 2) -> Table:
    """The effect of adding each term of a scope whose margins are in the model.

    Parameters
    ----------
    scope
        The largest model, as in "~ . + z", or a list of terms.
    test, k
        As for `drop1`.

    Returns
    -------
    Table
        A row for the model as it is, and one for each term. Its `table` is a DataFrame.

    Examples
    --------
    >>> add1(lm("mpg ~ horsepower + weight", datasets.load("Auto")), "~ .^2 + year", test="F")
    Single term additions
    <BLANKLINE>
    Model:
    mpg ~ horsepower + weight
                      Df Sum of Sq    RSS     AIC F value    Pr(>F)
    <none>                         6993.8 1135.56
    year               1    2428.2 4565.7  970.38 206.354 < 2.2e-16 ***
    horsepower:weight  1    1001.8 5992.0 1076.95  64.871 9.934e-15 ***
    ---
    Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1
    """
    test, upper = chosen_test(test, None), read_scope(fit, scope)
    candidates = Candidates(enlarged(fit, upper).with_nuisance_of(fit))
    model = candidates.positions(fit.design.formula.terms)
    if not (tried := candidates.addable(model, candidates.positions(upper.terms))):
        raise FormulaError("The scope has no term to add to the model.")
    models = {candidates.label(t): candidates.fit([*model, t]) for t in tried}
    return _single_terms(fit, models, k, test, "additions")
