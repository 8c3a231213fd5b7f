"""`fit["name"]`, which is R's `fit$name`, and what to say of names from elsewhere."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..design.frozen import Categories
from ..errors import listing, suggestion
from ..formula.values import Factor, Matrix

type Components = dict[str, Callable[[Any], Any]]

# What to write for names that statsmodels or scikit-learn has.
_INSTEAD = {
    "fit": "The model is fitted already, so leave out .fit()",
    **dict.fromkeys(["params", "coef_", "intercept_"], "Write fit.coef()"),
    "bse": "Write fit.summary().std_errors",
    **dict.fromkeys(["pvalues", "tvalues"], "Write fit.summary().coefficients, or fit.tidy()"),
    "conf_int": "Write fit.confint()",
    "cov_params": "Write fit.vcov()",
    **dict.fromkeys(["fittedvalues", "mu"], "Write fit.fitted()"),
    **dict.fromkeys(["resid", "resid_deviance", "resid_pearson"], "Write fit.residuals(type)"),
    **dict.fromkeys(["rsquared", "r_squared"], "Write fit.summary().r_squared"),
    **dict.fromkeys(["rsquared_adj", "adj_r_squared"], "Write fit.summary().adj_r_squared"),
    **dict.fromkeys(["fvalue", "f_pvalue"], "Write fit.glance()"),
    "llf": "Write fit.log_lik()",
    "df_resid": "Write fit.df_residual()",
    "ssr": "Write fit.deviance()",
    **dict.fromkeys(["scale", "mse_resid"], "Write fit.summary().dispersion"),
    "get_prediction": 'Write fit.predict(new, interval="confidence")',
    "get_influence": "Write fit.influence_measures()",
    "get_robustcov_results": "Write fit.summary(vcov=vcov_hc)",
    "summary2": "Write fit.summary()",
    "classes_": "Write fit.classes",
}


class HasComponents:
    """Reads components by R's names."""

    def _components(self) -> Components:
        raise NotImplementedError

    def __getitem__(self, name: str) -> Any:
        """As with R's `$`, a name may be cut short to three letters, while it stays unambiguous."""
        if not isinstance(name, str):
            raise TypeError('A component is read by its name, as in fit["coefficients"].')
        known = self._components()
        starts = [key for key in known if key.startswith(name) and len(name) > 2]
        matches = [name] if name in known else starts
        if len(matches) != 1:
            raise KeyError(
                f"There is no component {name!r}.{suggestion(name, known)} There are: "
                f"{listing(sorted(known), 40)}."
            )
        return known[matches[0]](self)

    __iter__ = None


def missing_attribute(fit: Any, name: str) -> AttributeError:
    advice = suggestion(name, dir(fit))
    if name in _INSTEAD:
        advice = f" {_INSTEAD[name]}."
    elif (spelt := name.replace("_", ".")) in fit._components():
        advice = f' Write fit["{spelt}"].'
    return AttributeError(f"A fit by {fit.fitter} has no attribute {name!r}.{advice}")


def attributes(*names: str) -> Components:
    """Components that are attributes, or methods, of the same name in snake_case."""

    def reader(name: str) -> Callable[[Any], Any]:
        def read(owner: Any) -> Any:
            found = getattr(owner, name.replace(".", "_"))
            return found() if inspect.ismethod(found) else found

        return read

    return {name: reader(name) for name in names}


def _model_frame(fit: Any) -> pd.DataFrame:
    columns: dict[str, Any] = {}
    for label, value in fit.rows.variables().items():
        known = fit.design.variables[label]
        if isinstance(value, Factor):
            labels = pd.Categorical.from_codes(value.codes, value.levels, known.ordered)
            columns[label] = value.codes == 1 if known.is_logical else labels
        elif isinstance(value, Matrix):
            names = (f"{label}.{name or j}" for j, name in enumerate(value.names, 1))
            columns |= dict(zip(names, value.columns))
        else:
            columns[label] = value
    return pd.DataFrame(columns, fit.rows.index)


def _levels(fit: Any) -> dict[str, list[str]]:
    variables = {label: fit.design.variables[label] for label in fit.design.predictors}
    return {
        label: list(known.levels)
        for label, known in variables.items()
        if isinstance(known, Categories) and not known.is_logical
    }


def _dropped(fit: Any) -> pd.Index:
    rows = fit.rows
    chosen = rows.chosen_positions
    return rows.only(chosen[~np.isin(chosen, rows.positions)]).index


def _contrasts(fit: Any) -> dict[str, pd.DataFrame]:
    return {
        label: pd.DataFrame(coding.columns.T, fit.design.variables[label].levels, coding.names)
        for term in fit.design.terms
        for label, coding in zip(term.variables, term.codings)
        if coding and len(coding.names) < coding.levels
    }


def _assign(fit: Any) -> pd.Series:
    return pd.Series(fit.design.terms_of(range(fit.design.width)), fit.design.labels)


def per_row(function: Callable[[Any, Any], Any]) -> Callable[[Any], Any]:
    """As in R, such a component is never padded for `na_action="exclude"`."""

    def read(fit: Any) -> Any:
        rows = replace(fit.rows, keeps_incomplete=False)
        return rows.per_row(lambda block: function(fit, block))

    return read


OF_ANY_FIT: Components = attributes("call") | {
    "terms": lambda fit: [term.label for term in fit.design.terms],
    "model": _model_frame,
    "xlevels": _levels,
    "contrasts": _contrasts,
    "na.action": _dropped,
}
_WEIGHTS = per_row(lambda fit, block: block.weighted(np.ones(block.size)))
OF_REGRESSION: Components = attributes("rank", "df.residual") | {
    "coefficients": lambda fit: pd.Series(fit.estimates.values, fit.design.labels, copy=True),
    "fitted.values": per_row(lambda fit, block: fit.means(block)),
    "residuals": per_row(lambda fit, block: fit.next_step(block)[1][0]),
    "offset": per_row(lambda fit, block: block.offset + np.zeros(block.size)),
    "y": per_row(lambda fit, block: block.y),
    "x": lambda fit: fit.model_matrix(),
    "anova": lambda fit: fit.steps,
}
OF_LM: Components = {"weights": _WEIGHTS, "assign": _assign}
OF_GLM: Components = attributes(
    "deviance", "null.deviance", "aic", "df.null", "iter", "converged", "family", "formula"
) | {
    "linear.predictors": per_row(lambda fit, block: fit.working(block).eta),
    "weights": per_row(lambda fit, block: fit.working(block).root ** 2 + np.zeros(block.size)),
    "prior.weights": _WEIGHTS,
    "boundary": lambda fit: fit.solution.on_boundary,
}
OF_GLM_NB: Components = attributes("theta") | {
    "SE.theta": lambda fit: fit.se_theta,
    "twologlik": lambda fit: 2 * fit.log_lik(),
}
OF_LIKELIHOOD: Components = attributes("deviance", "df.residual", "residuals") | {
    "coefficients": lambda fit: fit.coef(),
    "fitted.values": lambda fit: fit.fitted(),
    "edf": lambda fit: fit.rank,
    "AIC": lambda fit: fit.aic(),
    "convergence": lambda fit: int(not fit.converged),
    "weights": _WEIGHTS,
    "anova": lambda fit: fit.steps,
}
OF_CLASSIFIER: Components = {"lev": lambda fit: list(fit.classes)}
OF_POLR: Components = attributes("zeta", "nobs") | {
    "n": lambda fit: fit.nobs(),
    "method": lambda fit: fit.options["method"],
}
OF_DISCRIMINANT: Components = attributes("prior", "counts", "means") | {"N": lambda fit: fit.count}
OF_NAIVE_BAYES: Components = attributes("tables") | {
    "apriori": lambda fit: fit.counts,
    "levels": lambda fit: list(fit.classes),
}


def _unscaled(summary: Any) -> pd.DataFrame:
    estimates = summary.fit.estimates
    root, names = estimates.root[estimates.kept], summary.fit.design.labels[estimates.kept]
    return pd.DataFrame(root @ root.T, names, names)


def of_its_fit(*names: str) -> Components:
    return {name: lambda summary, name=name: summary.fit[name] for name in names}  # type: ignore[misc]


OF_SUMMARY: Components = attributes("coefficients") | of_its_fit("call", "terms", "na.action")
OF_REGRESSION_SUMMARY: Components = {
    "aliased": lambda summary: summary.fit["coefficients"].isna(),
    "df": lambda summary: [summary.fit.rank, summary.fit.df, summary.fit.design.width],
    "cov.unscaled": _unscaled,
}
OF_LM_SUMMARY: Components = attributes("sigma", "r.squared", "adj.r.squared", "fstatistic") | {
    "residuals": lambda summary: summary.fit["residuals"] * np.sqrt(summary.fit["weights"]),
}
OF_GLM_SUMMARY: Components = (
    attributes("dispersion")
    | of_its_fit("family", "deviance", "aic", "df.residual", "null.deviance", "df.null", "iter")
    | {
        "deviance.resid": lambda summary: summary.fit.residuals("deviance"),
        "cov.scaled": lambda summary: _unscaled(summary) * summary.dispersion,
    }
)
