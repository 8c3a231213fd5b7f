"""Models side by side, as in R's modelsummary."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ..errors import (
    ArgumentError,
    ModelError,
    check_flags,
    check_level,
    check_number,
    choose,
    is_flag,
    listing,
    suggestion,
)
from ..inference.capabilities import HasCoefficients, HasLikelihood, HasPredictor
from ..inference.model import Model
from ..inference.tidy import tidy
from ..plots.intervals import plot_means, use_log_scale
from ..report.document import Grid, Part
from ..report.results import Table
from .means import as_names

_STATISTICS = ("std.error", "conf.int", "statistic", "p.value")
_STARS = {"+": 0.1, "*": 0.05, "**": 0.01, "***": 0.001}
# Each figure's key, its label and its decimals.
_FIGURES = {
    "nobs": ("Num.Obs.", 0),
    "r_squared": ("R2", 3),
    "adj_r_squared": ("R2 Adj.", 3),
    "aic": ("AIC", 1),
    "bic": ("BIC", 1),
    "log_lik": ("Log.Lik.", 3),
    "f": ("F", 3),
    "rmse": ("RMSE", 2),
    "vcov_type": ("Std.Errors", 0),
}
_OTHER_FIGURES = {
    "deviance": ("Deviance", 1),
    "sigma": ("Sigma", 3),
    "df_residual": ("DF Resid", 0),
}


@dataclass(frozen=True, eq=False)
class _Entry:
    """One model, or one frame of effects."""

    source: Any
    vcov: Any
    exponentiate: bool
    level: float

    def tidy(self, conf_int: bool) -> pd.DataFrame:
        """By term. As in R, the error of a ratio is by the delta method."""
        source, level = self.source, self.level if conf_int else 0.95
        if isinstance(source, pd.DataFrame):
            if self.vcov is not None or self.level != 0.95:
                raise ArgumentError(
                    "A frame of effects has its errors already. Pass vcov and conf_level where "
                    "it is made."
                )
            frame = source
        else:
            own = partial(tidy, source) if source.fitter == "aov" else source.tidy
            frame = own(conf_int, level, vcov=self.vcov)
        keys = [k for k in frame.columns[: frame.columns.get_loc("estimate")] if k != "effect"]
        labels = [" ".join(str(k) for k in row if not pd.isna(k)) for row in frame[keys].to_numpy()]
        is_random = frame.get("effect", pd.Series("", frame.index)).eq("ran_pars").to_numpy()
        if "effect" in frame and is_random.any():
            labels = [
                _random_label(term, group) if random else term
                for term, group, random in zip(frame["term"], frame["group"], is_random)
            ]
        frame = frame.set_axis(labels if keys else ["estimate"] * len(frame)).reindex(
            columns=["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]
        )
        if self.exponentiate:
            scaled = ["estimate", "conf_low", "conf_high"]
            with np.errstate(over="ignore"):
                frame.loc[~is_random, scaled] = np.exp(frame.loc[~is_random, scaled])
            frame["std_error"] *= frame["estimate"]
        return frame.assign(is_random=is_random)[frame["estimate"].notna()]

    @cached_property
    def _overview(self) -> dict[str, Any]:
        return self.source.overview() if isinstance(self.source, Model) else {}

    def figure(self, key: str) -> Any:
        fit = self.source
        if not isinstance(fit, Model):
            return np.nan
        if key == "vcov_type":
            given = self.vcov
            if isinstance(given, str):
                return re.sub(r"^\s*~\s*", "by: ", given).replace("robust", "HC3")
            names = {"vcov_hc": "HC3", "newey_west": "Newey-West"}
            return "IID" if given is None else names.get(getattr(given, "__name__", ""), "Custom")
        if key == "f":  # The usual F does not hold under another covariance.
            return self._overview.get("statistic", np.nan) if self.vcov is None else np.nan
        if key == "rmse":
            return _root_mean_square(fit)
        is_known = isinstance(fit, HasLikelihood) and key in ("nobs", "aic", "bic", "log_lik")
        return getattr(fit, key)() if is_known else self._overview.get(key, np.nan)


def _random_label(term: str, group: str) -> str:
    if group == "Residual":
        return "SD (Observations)"
    kind, _, names = term.replace("(Intercept)", "Intercept").partition("__")
    return (
        f"{'SD' if kind == 'sd' else 'Cor'} ({names.replace('Intercept.', 'Intercept~')} {group})"
    )


def _root_mean_square(fit: Model) -> float:
    if not isinstance(fit, HasPredictor) or len(fit.outcomes) > 1 or fit.rows.is_loaded:
        return np.nan
    weights = fit.case_weights()
    squares, cases = fit.rows.fold(
        lambda b: np.array([weights(b) @ (b.y - fit.means(b)[0]) ** 2, weights(b).sum()])
    )
    return float(np.sqrt(squares / cases))


@dataclass(frozen=True, eq=False, repr=False)
class ModelTable(Table):
    """`table` has the text of each cell, after the columns `part`, `term` and `statistic`."""

    _: KW_ONLY
    _entries: Mapping[str, _Entry]
    _terms: Mapping[str, str]
    _notes: Sequence[str]

    def _body(self) -> list[Part]:
        parts, terms, statistics, *models = (own.tolist() for _, own in self.table.items())
        labels = [
            term if statistic in ("estimate", "") else ""
            for term, statistic in zip(terms, statistics)
        ]
        rules = [parts.index("gof")] if "gof" in parts else []
        columns = [_on_the_point(cells) for cells in models]
        return [
            Grid(list(self._entries), columns, labels, gap=2, is_centred=True, rules=rules),
            *self._notes,
        ]

    def plot(self, ax: Any = None) -> Any:
        """A forest plot of the estimates and their intervals, without the intercept.

        Examples
        --------
        >>> fit = glm("default ~ balance + student", datasets.load("Default"))
        >>> modelsummary(fit, exponentiate=True).plot().get_xscale()
        'log'
        """
        if len({entry.exponentiate for entry in self._entries.values()}) > 1:
            raise ArgumentError("One axis cannot hold both ratios and coefficients.")
        frames = {
            name: _renamed(entry.tidy(True), self._terms) for name, entry in self._entries.items()
        }
        table = pd.concat(frames).reset_index(names=["model", "term"]).query("~is_random")
        if not (is_intercept := table["term"].str.endswith("(Intercept)")).all():
            table = table[~is_intercept]
        order = list(self._terms.values())
        table = table.sort_values("term", key=lambda terms: terms.map(order.index), kind="stable")
        entry, bounds = (
            next(iter(self._entries.values())),
            table[["estimate", "conf_low", "conf_high"]],
        )
        kind = "Ratio" if entry.exponentiate else "Estimate"
        title = f"{kind}, with its {100 * entry.level:g}% interval"
        ax = plot_means(
            list(table["term"]),
            list(table["model"]),
            bounds.to_numpy().T,
            (title, "", ""),
            1 * entry.exponentiate,
            ax,
        )
        return use_log_scale(ax) if entry.exponentiate else ax


def _on_the_point(cells: list[str]) -> list[str]:
    """Padded so that in plain text the decimal points line up."""
    tails = [
        len(found[0]) if (found := re.search(r"\.\d[^.]*$", c)) and "," not in c else 0
        for c in cells
    ]
    return [
        cell + " " * (max(tails) - tail) * ("," not in cell) for cell, tail in zip(cells, tails)
    ]


def _renamed(frame: pd.DataFrame, terms: Mapping[str, str]) -> pd.DataFrame:
    frame = frame[frame.index.isin(list(terms))].rename(index=dict(terms))
    if not frame.index.is_unique:
        twice = frame.index[frame.index.duplicated()][0]
        raise ArgumentError(f"Two terms of one model would both be {twice!r}.")
    return frame


def _number(value: float, decimals: int) -> str:
    """What would show as zero keeps two digits."""
    if not np.isfinite(value):
        return {"nan": "NA", "inf": "Inf", "-inf": "-Inf"}[str(float(value))]
    if abs(value) >= 1e10 or 0 < abs(value) < 1e-6:
        return f"{value:.1e}"
    if decimals and value and not round(value, decimals):
        decimals = 1 - int(np.floor(np.log10(abs(value))))
    return f"{value + 0.0:.{decimals}f}"


def _cell(row: Any, statistic: str, decimals: int, stars: Mapping[str, float]) -> str:
    if statistic == "estimate":
        earned = [mark for mark in stars if row["p_value"] < stars[mark]]
        return _number(row["estimate"], decimals) + min(earned, key=stars.__getitem__, default="")
    if statistic == "conf.int":
        bounds = row["conf_low"], row["conf_high"]
        return (
            ""
            if np.isnan(bounds).all()
            else f"[{', '.join(_number(bound, decimals) for bound in bounds)}]"
        )
    if np.isnan(value := row[statistic.replace(".", "_")]):
        return ""
    if statistic == "p.value" and value < 10.0**-decimals:
        return f"(<{10.0**-decimals:.{decimals}f})"
    return f"({_number(value, decimals)})"


def _named(fits: Any) -> dict[str, Any]:
    listed = (
        list(fits.values())
        if isinstance(fits, Mapping)
        else list(fits)
        if isinstance(fits, list | tuple)
        else [fits]
    )
    for fit in listed or [None]:
        if not (
            isinstance(fit, HasCoefficients)
            or (isinstance(fit, pd.DataFrame) and "estimate" in fit)
        ):
            kind = f"a fit by {fit.fitter}" if isinstance(fit, Model) else type(fit).__name__
            raise ModelError(
                "modelsummary takes fits whose coefficients have errors, or frames of effects, "
                f"not {kind}."
            )
    names = (
        map(str, fits)
        if isinstance(fits, Mapping)
        else (f"({i})" for i in range(1, len(listed) + 1))
    )
    return dict(zip(names, listed))


def _for_each(argument: str, given: Any, names: Sequence[str]) -> list[Any]:
    if isinstance(given, Mapping) and set(map(str, given)) == set(names):
        return [{str(key): value for key, value in given.items()}[name] for name in names]
    if isinstance(given, Mapping) or (isinstance(given, list | tuple) and len(given) != len(names)):
        raise ArgumentError(f"{argument} is one for all, or one for each of {listing(names)}.")
    return list(given) if isinstance(given, list | tuple) else [given] * len(names)


def _chosen_terms(
    frames: Iterable[pd.DataFrame], coef_map: Any, coef_omit: str | None
) -> dict[str, str]:
    """Each term that is shown, and its label."""
    known = list(dict.fromkeys(term for frame in frames for term in frame.index))
    terms = dict(zip(known, known))
    try:
        re.compile(coef_omit or "")
    except (re.error, TypeError) as error:
        raise ArgumentError(f"coef_omit must be a regular expression: {error}.") from None
    if coef_map is not None:
        terms = (
            dict(coef_map)
            if isinstance(coef_map, Mapping)
            else {term: term for term in as_names(coef_map)}
        )
        if unknown := [term for term in terms if term not in known]:
            raise ModelError(
                f"coef_map names {unknown[0]!r}, which no model "
                f"has.{suggestion(str(unknown[0]), known)}"
            )
    terms = {
        term: str(label)
        for term, label in terms.items()
        if not (coef_omit and re.search(coef_omit, term))
    }
    if not terms:
        raise ArgumentError("No coefficient is left to show.")
    return terms


def _chosen_figures(gof: Any, has_vcov: bool) -> dict[str, tuple[str, int]]:
    if gof is None or is_flag(gof):
        shown = {key: own for key, own in _FIGURES.items() if has_vcov or key != "vcov_type"}
        return shown if gof is None or gof else {}
    every = _FIGURES | _OTHER_FIGURES
    keys = (
        str(key).replace("logLik", "log_lik").replace(".", "_").lower() for key in as_names(gof)
    )
    return {key: every[key] for key in (choose("gof", key, every) for key in keys)}


def modelsummary(
    fits: Any,
    *,
    vcov: Any = None,
    exponentiate: Any = False,
    statistic: Any = "std.error",
    conf_level: float = 0.95,
    stars: bool | Mapping[str, float] = False,
    coef_map: Any = None,
    coef_omit: str | None = None,
    gof: Any = None,
    fmt: int = 3,
    title: str | None = None,
    notes: Any = None,
) -> ModelTable:
    """A table of models side by side, for a paper.

    Parameters
    ----------
    fits
        A fit, a list of them, or a dict by name. A frame from `avg_slopes` or its kin serves too.
    vcov
        Other errors, for all models or as a list with one for each: a function such as `vcov_hc`,
        "HC1", clusters as "~ firm", or a matrix. A list for one model shows it under each.
    exponentiate
        Whether to show odds or rate ratios, for all models or for each.
    statistic
        What stands under each estimate: "std.error", "conf.int", "statistic", "p.value", a list of
        them, or None. The intervals are those of `confint`.
    conf_level
        The coverage of the intervals.
    stars
        True for + 0.1, * 0.05, ** 0.01 and *** 0.001, or a dict of bounds by mark.
    coef_map
        The terms to show, in order: a list, or a dict of new labels.
    coef_omit
        A regular expression for terms to leave out.
    gof
        The figures at the foot, or False for none: "nobs", "r_squared", "adj_r_squared", "aic",
        "bic", "log_lik", "f", "rmse", "deviance", "sigma", "df_residual" and "vcov_type".
    fmt
        The number of decimals. A value that would show as zero gets more.
    title, notes
        Text above the table, and below it.

    Returns
    -------
    ModelTable
        It prints as text or HTML, and has `table`, `to_latex`, `to_markdown`, `to_html` and `plot`.

    Examples
    --------
    >>> auto = datasets.load("Auto")
    >>> fits = {"Simple": lm("mpg ~ horsepower", auto), "Full": lm("mpg ~ horsepower + year", auto)}
    >>> modelsummary(fits, gof=["nobs", "r_squared"])
                   Simple      Full
    (Intercept)   39.936   -12.739
                  (0.717)   (5.349)
    horsepower    -0.158    -0.132
                  (0.006)   (0.006)
    year                     0.657
                            (0.066)
    -------------------------------
    Num.Obs.     392       392
    R2             0.606     0.685
    """
    check_level(conf_level)
    check_number("fmt", fmt, 0, 15, whole=True)
    if not isinstance(stars, Mapping):
        check_flags(stars=stars)
        stars = _STARS if stars else {}
    for bound in stars.values():
        check_number("A bound in stars", bound, 0, 1)
    named = _named(fits)
    if len(named) == 1 and isinstance(vcov, list | tuple) and len(vcov) > 1:
        named = _named([*named.values()] * len(vcov))
    names, entries = list(named), {}
    for name, own, is_ratio in zip(
        names, _for_each("vcov", vcov, names), _for_each("exponentiate", exponentiate, names)
    ):
        check_flags(exponentiate=is_ratio)
        is_plain = isinstance(own, str) and own in ("iid", "classical")
        entries[name] = _Entry(named[name], None if is_plain else own, is_ratio, conf_level)
    shown = [
        choose("statistic", str(own).replace("_", "."), _STATISTICS) for own in as_names(statistic)
    ]
    frames = [entry.tidy("conf.int" in shown) for entry in entries.values()]
    terms = _chosen_terms(frames, coef_map, coef_omit)
    by_term = [_renamed(frame, terms).to_dict("index") for frame in frames]
    rows = [
        [
            "estimates",
            term,
            kind,
            *(_cell(own[term], kind, int(fmt), stars) if term in own else "" for own in by_term),
        ]
        for term in dict.fromkeys(terms.values())
        for kind in ("estimate", *shown)
    ]
    for key, (label, decimals) in _chosen_figures(gof, vcov is not None).items():
        values = [entry.figure(key) for entry in entries.values()]
        cells = [
            v if isinstance(v, str) else "" if np.isnan(v) else _number(v, decimals) for v in values
        ]
        rows += [["gof", label, "", *cells]] * any(cells)
    legend = ", ".join(f"{mark} p < {bound:g}" for mark, bound in stars.items())
    troubles = [
        f"{name}: {trouble}"
        for name, fit in named.items()
        if isinstance(fit, Model)
        for trouble in fit.troubles()
    ]
    below = [*[legend] * bool(legend), *troubles, *map(str, as_names(notes))]
    table = pd.DataFrame(rows, columns=["part", "term", "statistic", *names])
    return ModelTable(
        table, [str(title)] * (title is not None), _entries=entries, _terms=terms, _notes=below
    )
