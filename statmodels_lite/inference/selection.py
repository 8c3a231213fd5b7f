"""Dropping and adding single terms, and stepwise selection, always on the same rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ..data.design import Categories
from ..errors import DataError, FitError, FormulaError, choose, listing
from ..estimation.records import LikelihoodModel, Model, Submodel
from ..estimation.regression import Regression
from ..formula.syntax import Expression
from ..formula.terms import Term, Terms, updated, uses_contrasts
from ..numerics.distributions import chi_squared_tail, f_tail
from ..numerics.progress import progress_bar
from ..report.results import AnovaTable, Table
from .anova import chosen_test, spelled
from .extractors import aic

Fit = TypeVar("Fit", bound=LikelihoodModel)


def _scope(fit: Model, scope: Any) -> Terms:
    """A scope given as a formula, a fit, or a list of term labels."""
    if isinstance(scope, Model):
        return scope.design.formula
    text = scope if isinstance(scope, str) else " + ".join(scope) or "1"
    return updated(fit.design.formula, text if "~" in text else f"~ {text}")


def _same_rows(fit: Fit, formula: Terms, terms: Iterable[Term]) -> Fit:
    terms = list(terms)
    complete_in: dict[str, Expression] = {}
    if fit.rows.dropped:
        complete_in = {**fit.arguments.complete_in, **fit.design.formula.variables}
    contrasts = fit.arguments.contrasts_for(terms)
    return fit.refit(formula=formula.spell(terms), complete_in=complete_in, contrasts=contrasts)


def _enlarged(fit: Fit, upper: Terms) -> Fit:
    formula = updated(fit.design.formula, f"~ . + {upper.spell_terms(upper.terms) or '.'}")
    if len(formula.terms) == len(fit.design.terms):
        return fit
    if isinstance(fit, Regression) and fit.is_penalised:
        raise FitError("Firth's penalty differs between fits. Use drop1 on the larger one.")
    largest = _same_rows(fit, formula, formula.terms)
    if largest.rows.size != fit.rows.size:
        raise DataError(
            f"The fit has {fit.rows.size} rows, but the scope is complete in {largest.rows.size}. "
            "Fit the model to those rows first, as with data.dropna()."
        )
    return largest


@dataclass
class _Candidates:
    """The models made of some terms of the largest, which are known by their positions."""

    largest: LikelihoodModel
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
                self.known[key] = _same_rows(self.largest, self.largest.design.formula, terms).whole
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


def _misfit(fit: LikelihoodModel, models: Sequence[Submodel]) -> Any:
    """Minus twice the log-likelihood, up to a constant, at the first model's dispersion."""
    deviances = np.array([model.deviance for model in models])
    if isinstance(fit, Regression) and fit.family.family == "gaussian":
        return fit.count * np.log(deviances / fit.count)
    return deviances / models[0].dispersion()


def _criterion(fit: LikelihoodModel, k: float) -> float:
    """R's `extractAIC`."""
    if fit.is_linear:
        return float(_misfit(fit, [fit.whole])[0] + k * fit.rank)
    return aic(fit) + (k - 2) * fit.rank


def _changes(
    fit: LikelihoodModel,
    models: Mapping[str, Submodel],
    criterion: float,
    k: float,
    test: str | None,
) -> pd.DataFrame:
    """A row for the current model, which comes first, and one for each neighbour."""
    deviances, ranks = (np.array([model[i] for model in models.values()], float) for i in (0, 1))
    misfit = _misfit(fit, list(models.values()))
    direction, df = np.sign(ranks - ranks[0]), np.abs(ranks - ranks[0])
    df[0] = direction[0] = np.nan
    gain = np.maximum((deviances[0] - deviances) * direction, 0)
    columns = (
        {"Df": df, "Sum of Sq": gain, "RSS": deviances}
        if fit.is_linear
        else {"Df": df, "Deviance": deviances}
    )
    if not np.isnan(criterion):
        columns["AIC"] = criterion + misfit - misfit[0] + k * (ranks - ranks[0])
    if test == "F":
        df_larger = fit.df_total - np.maximum(ranks, ranks[0])
        ratio = gain / df / (np.where(direction > 0, deviances, deviances[0]) / df_larger)
        columns |= {"F value": ratio, "Pr(>F)": f_tail(ratio, df, df_larger)}
    elif test:
        ratio = np.maximum((misfit[0] - misfit) * direction, 0)
        if not fit.is_linear:
            columns["LRT" if fit.fixed_dispersion else "scaled dev."] = ratio
        columns["Pr(>Chi)"] = chi_squared_tail(ratio, df)
    return pd.DataFrame(columns, list(models))


def _single_terms(
    fit: LikelihoodModel, models: Mapping[str, Submodel], k: float, test: Any, what: str
) -> Table:
    table = _changes(
        fit, {"<none>": fit.whole, **models}, _criterion(fit, k), k, chosen_test(test, None)
    )
    return AnovaTable(table, [f"Single term {what}", "\nModel:", spelled(fit)])


@np.errstate(all="ignore")
def drop1(fit: LikelihoodModel, scope: Any = None, test: str | None = None, k: float = 2) -> Table:
    """The effect of dropping each term that no other contains.

    Parameters
    ----------
    scope
        The terms to try instead, as a formula or a list of labels.
    test
        "F" or "Chisq".
    k
        The penalty for each parameter in the AIC.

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
    candidates, model = _Candidates(fit), range(len(fit.design.terms))
    tried = (
        candidates.droppable(model)
        if scope is None
        else candidates.positions(_scope(fit, scope).terms)
    )
    models = {
        candidates.label(t): candidates.fit([u for u in model if u != t], recoded=False)
        for t in tried
    }
    return _single_terms(fit, models, k, test, "deletions")


@np.errstate(all="ignore")
def add1(fit: LikelihoodModel, scope: Any, test: str | None = None, k: float = 2) -> Table:
    """The effect of adding each term of a scope whose margins are in the model.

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
    upper = _scope(fit, scope)
    candidates = _Candidates(_enlarged(fit, upper))
    model = candidates.positions(fit.design.formula.terms)
    if not (tried := candidates.addable(model, candidates.positions(upper.terms))):
        raise FormulaError("The scope has no term to add to the model.")
    models = {candidates.label(t): candidates.fit([*model, t]) for t in tried}
    return _single_terms(fit, models, k, test, "additions")


@np.errstate(all="ignore")
def step(
    fit: Fit, scope: Any = None, direction: str | None = None, k: float = 2, trace: bool = False
) -> Fit:
    """Add or drop one term at a time while the AIC falls. The result's `steps` lists the path.

    Parameters
    ----------
    scope
        The largest model, as a formula or a fit, or a dict of "lower" and "upper".
    direction
        "both", "backward" or "forward". By default "both" if there is a scope.
    k
        The penalty for each parameter. The log of the number of rows gives the BIC.
    trace
        Whether to print the table of every step, as R does.

    Examples
    --------
    >>> best = step(lm("mpg ~ . - name", datasets.load("Auto")))
    >>> best.formula
    'mpg ~ cylinders + displacement + horsepower + weight + year + origin'
    >>> best.steps
                 Step   Df  Deviance  Resid. Df   Resid. Dev         AIC
    0                  NaN       NaN        384  4252.212530  950.501690
    1  - acceleration  1.0  7.358417        385  4259.570947  949.179456
    """
    direction = direction or ("backward" if scope is None else "both")
    choose("direction", direction, ("both", "backward", "forward"))
    bounds = scope if isinstance(scope, Mapping) else {"upper": scope}
    for key in bounds:
        choose("A key of scope", key, ("lower", "upper"))
    if not np.isfinite(criterion := _criterion(fit, k)):
        raise FitError("This fit has no finite AIC, so step cannot rank models. Use drop1.")
    upper = _scope(fit, bounds.get("upper") or fit)
    candidates = _Candidates(fit if direction == "backward" else _enlarged(fit, upper))
    formula = candidates.largest.design.formula
    model = candidates.positions(fit.design.formula.terms)
    lower = candidates.positions(_scope(fit, bounds.get("lower") or "~ 1").terms)
    offered = [] if direction == "backward" else candidates.positions(upper.terms)
    path, visited = [("", candidates.fit(model), criterion)], set()
    with progress_bar("Stepwise selection", None) as bar:
        while frozenset(model) not in visited:
            visited.add(frozenset(model))
            moves = {"<none>": model}
            for t in candidates.droppable(model) if direction != "forward" else ():
                if t not in lower:
                    moves[f"- {candidates.label(t)}"] = [u for u in model if u != t]
            for t in candidates.addable(model, offered):
                moves[f"+ {candidates.label(t)}"] = sorted(
                    [*model, t], key=lambda u: len(formula.terms[u])
                )
            models = {move: candidates.fit(terms) for move, terms in moves.items()}
            table = _changes(fit, models, criterion, k, None)
            idle = [move for move in table.index[table["Df"] == 0] if move.startswith("-")]
            ranked = table[table["Df"] != 0].sort_values("AIC", kind="stable")
            if trace:
                title = f"{'Step' if path[1:] else 'Start'}:  AIC={round(criterion, 2):.7g}"
                spelt = formula.spell(formula.terms[t] for t in model)
                print(AnovaTable(ranked, [title, f"{spelt}\n"]), end="\n\n")
            if (move := idle[-1] if idle else ranked.index[0]) == "<none>":
                break
            model, criterion = moves[move], table["AIC"][move]
            path.append((move, models[move], criterion))
            bar.update()
    result = _same_rows(fit, formula, [formula.terms[t] for t in model]).announced()
    result.memo["steps"] = [
        (move, fit.df_total - m.rank, m.deviance, float(a)) for move, m, a in path
    ]
    return result


def steps(fit: Model) -> pd.DataFrame | None:
    """The path by which `step` reached this fit: R's `$anova`."""
    if "steps" not in fit.memo:
        return None
    path = pd.DataFrame(fit.memo["steps"], columns=["Step", "Resid. Df", "Resid. Dev", "AIC"])
    path.insert(1, "Df", path["Resid. Df"].diff())
    path.insert(2, "Deviance", path["Resid. Dev"].diff().abs())
    return path
