"""What `lmer` and `glmer` share: a fit with random effects, and its predictions."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ...design.inspection import Flagged
from ...engine.blocks import Block
from ...engine.factor import Factorisation
from ...engine.groups import Groups
from ...engine.inputs import Tangent
from ...engine.new_rows import new_rows
from ...engine.parameters import Parameters
from ...engine.rows import Rows
from ...errors import ArgumentError, DataError, check_flags, choose, listing, one_or_many
from ...formula.bars import random_terms
from ...formula.terms import expand
from ...inference import extractors, nested, simulation
from ...inference.capabilities import Conventions, Estimates, HasFamily, HasLikelihood
from ...inference.tidy import rows_to_augment
from ...numerics.arrays import Floats, column_squares
from ...numerics.covariance_search import Minimum
from ...numerics.families import Family, gaussian
from ...numerics.r_random import as_generator
from ...plots import groups as pictures
from ...plots.residuals import axes_for
from ...report.document import Part
from ...storage.estimates import factor_from, factor_state
from .. import components
from ..methods import WithPredictor
from . import intervals, printing, tables
from .random_effects import ByGroup, Effects, RandomEffects, VarCorr, boundaries
from .solution import Solution


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MixedFit(HasLikelihood, HasFamily, WithPredictor):
    """What `lmer` and `glmer` return."""

    row_arguments = ("weights", "offset")
    conventions = Conventions(waldtest="Chisq")

    family: Family
    solution: Solution
    groups: Groups
    search: tuple[Any, Minimum] | None = None  # the deviance and its minimum, until it is saved

    log_lik = extractors.log_lik
    aic = extractors.aic
    aicc = extractors.aicc
    bic = extractors.bic
    lrtest = nested.lrtest
    anova = tables.anova  # type: ignore[has-type]
    drop1 = tables.drop1  # type: ignore[has-type]
    confint = intervals.confint  # type: ignore[assignment]
    tidy = tables.tidy

    @property
    def converged(self) -> bool:
        return self.solution.converged

    # Coefficients and likelihood

    @cached_property
    def estimates(self) -> Estimates:
        values = self.rows.coefficients(self.point)
        values[self.factor.aliased] = np.nan
        return Estimates(
            self.design.names, self.design.labels, values, self.rows.coefficients(self.point_root)
        )

    @property
    def dispersion(self) -> float:
        return self.solution.dispersion

    @property
    def df(self) -> int:
        return self.count - self.log_likelihood()[1]

    @property
    def description(self) -> str:
        return f"{self.family.family}, link: {self.family.link}"

    @property
    def kind(self) -> str:
        return repr(self.family)

    def log_likelihood(self) -> tuple[float, int]:
        return -self.solution.deviance / 2, self.rank + len(self.groups.shape.shares) + (
            self.family == gaussian
        )

    def overview(self) -> dict[str, Any]:
        figures = {
            "nobs": self.count,
            "sigma": self.sigma(),
            "log_lik": self.log_lik(),
            "aic": self.aic(),
            "bic": self.bic(),
        }
        name = "reml_crit" if self.options.get("reml") else "deviance"
        return figures | {name: self.solution.deviance, "df_residual": self.df}

    def _by_maximum_likelihood(self) -> Self:
        if not self.options.get("reml"):
            return self
        self.rows.verify()
        return self.estimate(self.arguments, reml=False)

    def sigma(self) -> float:
        """The residual standard deviation, which is 1 for `glmer`."""
        return float(np.sqrt(self.dispersion))

    # Random effects

    def fixef(self) -> pd.Series:
        """The fixed effects. As in lme4, aliased columns are left out.

        Returns
        -------
        Series

        Examples
        --------
        >>> fixef(lmer("mpg ~ weight + (1 | year)", datasets.load("Auto"))).round(4)
        (Intercept)    42.6276
        weight         -0.0064
        dtype: float64
        """
        return extractors.coef(self).dropna()

    def _by_group(self) -> Iterator[tuple[str, pd.DataFrame, list[Effects]]]:
        for group, positions in self.groups.by_group.items():
            terms = [self.groups.terms[t] for t in positions]
            effects = [self.solution.effects[t] for t in positions]
            names = [name for term in terms for name in term.columns]
            modes = np.hstack([own.modes for own in effects])
            yield group, pd.DataFrame(modes, list(terms[0].levels), names), effects

    def ranef(self) -> RandomEffects:
        """The conditional modes: for each grouping factor, a frame of levels × columns.

        Returns
        -------
        RandomEffects
            A mapping, with the conditional variances as `cond_var`, and with `tidy` and `plot`.

        Examples
        --------
        >>> ranef(lmer("mpg ~ weight + (1 | origin)", datasets.load("Auto")))["origin"].round(3)
           (Intercept)
        1       -0.930
        2       -0.090
        3        1.019
        """
        tables, variances = {}, {}
        for group, table, effects in self._by_group():
            tables[group], variances[group], start = (
                table,
                np.zeros((len(table), *[table.shape[1]] * 2)),
                0,
            )
            for own in effects:
                span, start = slice(start, start + len(own.root)), start + len(own.root)
                variances[group][:, span, span] = own.covariances
        return RandomEffects(tables, "${}", variances)

    def coef(self) -> ByGroup:
        """For each grouping factor, each level's coefficients: the fixed effects plus its own."""
        fixed, tables = self.fixef(), {group: table for group, table, _ in self._by_group()}
        unfixed = [name for table in tables.values() for name in table if name not in fixed]
        fixed = fixed.reindex([*dict.fromkeys(unfixed), *fixed.index], fill_value=0.0)
        totals = {
            k: own.T.groupby(level=0).sum().reindex(fixed.index, fill_value=0.0).T + fixed
            for k, own in tables.items()
        }
        return ByGroup(totals, "${}")

    def var_corr(self) -> VarCorr:
        """The standard deviations and correlations of the random effects, as `VarCorr`.

        Returns
        -------
        VarCorr
            Its `table` is R's `as.data.frame(VarCorr(fit))`.

        Examples
        --------
        >>> var_corr(lmer("mpg ~ weight + (1 | year)", datasets.load("Auto")))
         Groups   Name        Std.Dev.
         year     (Intercept) 3.3177
         Residual             3.1553
        """
        return VarCorr.of(
            self.groups.terms,
            self.solution.effects,
            self.sigma() if self.family == gaussian else None,
        )

    def is_singular(self) -> bool:
        """Whether a variance is 0 or a correlation perfect. Unlike lme4's, it ignores all units.

        Returns
        -------
        bool

        Examples
        --------
        >>> is_singular(lmer("mpg ~ weight + (1 | year)", datasets.load("Auto")))
        False
        """
        return any(own.rank < len(own.root) for own in self.solution.effects)

    def icc(self, by_group: bool = False) -> Any:
        """The intraclass correlation: the groups' share of the variance beyond the fixed effects.

        With random slopes it is for a typical row (Johnson, 2014). For `glmer` it is on the scale
        of the link (Nakagawa, Johnson and Schielzeth, 2017).

        Parameters
        ----------
        by_group
            Whether to give each grouping factor's own share, as a Series.

        Returns
        -------
        float or Series

        References
        ----------
        Nakagawa, Johnson and Schielzeth (2017). Journal of the Royal Society Interface 14.

        Examples
        --------
        >>> round(icc(lmer("mpg ~ weight + (1 | year)", datasets.load("Auto"))), 3)
        0.525
        """
        check_flags(by_group=by_group)
        shares = pd.Series(
            {group: sum(own.share for own in effects) for group, _, effects in self._by_group()}
        )
        shares /= shares.sum() + self._residual_variance(shares.sum())
        return shares if by_group else float(shares.sum())

    def _residual_variance(self, between: float) -> float:
        return self.dispersion

    # Predictor

    @property
    def factor(self) -> Factorisation:
        return self.solution.factor

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters(self.factor)

    @property
    def point(self) -> Floats:
        return self.solution.point

    @property
    def point_root(self) -> Floats:
        return self.solution.root

    def _terms_in(self, block: Block) -> list[tuple[Any, Floats]]:
        """A reference grid has no groups, and so stands for a typical one."""
        pairs = zip(self.groups.terms, self.solution.effects)
        return [
            (term, own.modes) for term, own in pairs if all(map(block.has, term.written.variables))
        ]

    def predictors(self, block: Block) -> Floats:
        return super().predictors(block) + sum(
            term.share(block, modes) for term, modes in self._terms_in(block)
        )

    def predictor_slopes(self, block: Block, tangent: Tangent) -> Floats:
        own = sum(term.slope(block, tangent, modes) for term, modes in self._terms_in(block))
        return super().predictor_slopes(block, tangent) + own

    def means(self, block: Block) -> Floats:
        return self.family.functions.mean(self.predictors(block))

    def forecast(self, block: Block) -> Any:
        (mu,) = self.means(block)
        return np.rint(mu) if self.family.takes_trials else mu, mu

    def _chosen_terms(self, re_form: Any) -> list[int]:
        every = {
            (term.written.slopes.respelled(), term.written.group): t
            for t, term in enumerate(self.groups.terms)
        }
        if re_form is None:
            return list(every.values())
        if (
            re_form is pd.NA
            or (isinstance(re_form, float) and np.isnan(re_form))
            or (isinstance(re_form, str) and re_form == "NA")
        ):
            return []
        if not (isinstance(re_form, str) and "~" in re_form) or (formula := expand(re_form)).terms:
            raise ArgumentError(
                're_form is None for all random terms, "NA" for none, or some, as in "~ (1 | g)".'
            )
        wanted = [(term.slopes.respelled(), term.group) for term in random_terms(formula)]
        if not set(wanted) <= set(every):
            known = (f"({slopes.removeprefix('~ ')} | {group})" for slopes, group in every)
            raise ArgumentError(
                f"re_form may name only whole terms of the model: {listing(known)}."
            )
        return [every[key] for key in wanted]

    def predict(
        self,
        newdata: Any = None,
        *,
        re_form: Any = None,
        type: str = "link",
        allow_new_levels: bool = False,
        se_fit: bool = False,
    ) -> Any:
        """Predict each row, with its own groups' effects or without them.

        Parameters
        ----------
        re_form
            None for all random terms, "NA" for none, or some of them, as in "~ (1 | school)".
        type
            "link", or "response".
        allow_new_levels
            Whether a group that the model has not seen gets an effect of 0, or is refused.
        se_fit
            Whether to add each prediction's standard error. That needs `re_form="NA"`.

        Examples
        --------
        >>> fit = lmer("mpg ~ weight + (1 | year)", datasets.load("Auto"))
        >>> new = {"weight": 3000, "year": [70, 82, 83]}
        >>> fit.predict(new, allow_new_levels=True).round(2).tolist()
        [20.18, 28.23, 23.43]
        """
        check_flags(allow_new_levels=allow_new_levels, se_fit=se_fit)
        is_mapped, chosen = (
            choose("type", type, ("link", "response")) == "response",
            self._chosen_terms(re_form),
        )
        terms = [(self.groups.terms[t], self.solution.effects[t].modes) for t in chosen]
        if se_fit and terms:
            raise ArgumentError('se_fit is for a typical group. Add re_form="NA".')
        rows = self.rows
        if newdata is not None:
            rows = new_rows(
                self.rows,
                newdata,
                also=[label for term, _ in terms for label in term.written.variables],
            )

        def of_block(block: Block) -> Floats:
            eta = block.linear_predictor(self.point)
            for term, modes in terms:
                if not allow_new_levels and (new := Flagged.where(term.codes(block) < 0, block)):
                    raise DataError(
                        f"{term.written.group} has a level that the model has not seen, in {new}. "
                        "To "
                        "predict a typical group there, pass allow_new_levels=True."
                    )
                eta = eta + term.share(block, modes)
            link = self.family.functions
            values = link.mean(eta) if is_mapped else eta
            if not se_fit:
                return values
            errors = np.sqrt(self.dispersion * column_squares(block.times(self.point_root)))
            return np.array([values, errors * np.abs(link.slope(eta, values) if is_mapped else 1)])

        return rows.per_row(
            self.where_estimable(rows, of_block), ["fit", "se_fit"] if se_fit else None
        )

    @property
    def _usual_residuals(self) -> str:
        return "response" if self.family == gaussian else "deviance"

    def _residuals(self, kind: str) -> Callable[[Block], Floats]:
        def of_block(block: Block) -> Floats:
            mu = self.family.functions.mean(eta := self.predictors(block)[0])
            if kind == "deviance":
                return self.family.deviance_residuals(block.y, eta, block.weighted(1.0))
            if kind == "pearson":
                return (block.y - mu) * np.sqrt(block.weighted(1 / self.family.variance(mu)))
            return block.y - mu if kind == "response" else self.family.working(block.y, eta, mu)[1]

        return of_block

    def residuals(self, type: str | None = None, scaled: bool = False) -> Any:
        """The residuals, given the groups' effects.

        Parameters
        ----------
        type
            "response" (the default for `lmer`), "deviance" (for `glmer`), "pearson" or "working".
        scaled
            Whether to divide by `sigma`.
        """
        check_flags(scaled=scaled)
        kind = choose(
            "type", type or self._usual_residuals, ("response", "deviance", "pearson", "working")
        )
        return self.rows.per_row(self._residuals(kind)) / (self.sigma() if scaled else 1)

    def augment(self, data: Any = None, newdata: Any = None) -> Any:
        """The data with each row's `fitted` value on the link scale, and in training its
        `resid`."""
        rows, is_training, beside = rows_to_augment(self, data, newdata)
        measures = [lambda block: self.predictors(block)[0], self._residuals(self._usual_residuals)]
        return rows.per_row(
            self.where_estimable(
                rows, lambda b: np.array([own(b) for own in measures[: 1 + is_training]])
            ),
            ["fitted", "resid"][: 1 + is_training],
            beside=beside,
        )

    def simulate(self, nsim: int = 1, seed: Any = None, *, re_form: Any = "NA") -> pd.DataFrame:
        """New responses for the training rows. The terms in `re_form` keep their fitted effects,
        and the others draw new ones, as by default all do."""
        simulation.check_simulations(self, nsim)
        kept, random, values = self._chosen_terms(re_form), as_generator(seed), []
        weights = simulation.simulated_sizes(self)
        for _ in range(int(nsim)):
            modes = [
                own.modes
                if t in kept
                else random.normal(np.zeros(own.modes.size), 1.0).reshape(own.modes.shape)
                @ own.root.T
                for t, own in enumerate(self.solution.effects)
            ]

            def predictors(block: Block, modes: list[Floats] = modes) -> Floats:
                shares = (term.share(block, own) for term, own in zip(self.groups.terms, modes))
                return sum(shares, block.linear_predictor(self.point))

            mu = self.family.functions.mean(self.rows.gather(predictors)[0])
            values.append(simulation.drawn(self, random, mu, weights))
        return simulation.in_form_of_response(self, np.array(values), weights)

    def plot(self, which: Any = 1, ax: Any = None) -> Any:
        """Draw the residuals: 1, against the fitted values, or 2, as a Q-Q plot. Or "ranef".

        The Q-Q plot of a `glmer` has quantile residuals, and "ranef" is `ranef(fit).plot()`.

        Examples
        --------
        >>> len(lmer("mpg ~ weight + (1 | year)", datasets.load("Auto")).plot([1, 2]).axes)
        2
        """
        if isinstance(which, str) and choose("which", which, ("ranef",)):
            return self.ranef().plot(ax)
        chosen = [choose("which", k, (1, 2)) for k in one_or_many(which)]
        self.rows.require_memory("A plot", "Plot a fit to a sample of the rows.")
        pearson = self._residuals("pearson")
        mu, residuals, weights = self.rows.gather(
            lambda b: [self.means(b)[0], pearson(b), b.weighted(np.ones(b.size))], 3
        )
        result, axes = axes_for(len(chosen), ax)
        for kind, panel in zip(chosen, axes):
            if kind == 1:
                pictures.against_fitted(mu[weights > 0], residuals[weights > 0], panel)
            elif self.family == gaussian:
                pictures.against_normal(
                    residuals[weights > 0] / self.sigma(), "Scaled residuals", panel
                )
            else:
                (scores,) = self.rows.gather(simulation.quantile_residuals(self, seed=1))
                pictures.against_normal(scores[weights > 0], "Quantile residuals", panel)
        return result

    # Printing and saving

    def troubles(self) -> Iterator[str]:
        if not self.converged:
            yield (
                "The search for the variances did not converge, so the estimates are not the best. "
                "Simplify the random terms."
            )
        if self.is_singular():
            causes = "; ".join(boundaries(self.groups.terms, self.solution.effects))
            yield f"boundary (singular) fit: {causes}."

    def summary(self) -> printing.MixedSummary:
        """lme4's summary. For `lmer` it has lmerTest's tests, by Satterthwaite's method."""
        return printing.MixedSummary(self)

    def _parts(self) -> Iterable[Part]:
        return printing.fit_parts(self)

    def _components(self) -> components.Components:
        return super()._components() | components.attributes("converged")

    def state(self) -> dict[str, Any]:
        own = self.solution
        effects = [
            {
                "root": e.root,
                "modes": e.modes,
                "conditional_covariances": e.covariances,
                "share": e.share,
            }
            for e in own.effects
        ]
        state = {
            "factor": factor_state(own.factor),
            "point": own.point,
            "covariance_root": own.root,
            "dispersion": own.dispersion,
        }
        return state | {
            "random_effects": effects,
            "deviance": own.deviance,
            "iterations": own.iterations,
            "converged": own.converged,
        }

    @classmethod
    def restored(
        cls, rows: Rows, options: dict[str, Any], state: Mapping[str, Any]
    ) -> dict[str, Any]:
        effects = [
            Effects(e["root"], e["modes"], e["conditional_covariances"], e["share"])
            for e in state["random_effects"]
        ]
        fixed = (
            factor_from(rows, state["factor"]),
            state["point"],
            state["covariance_root"],
            state["dispersion"],
        )
        solution = Solution(
            *fixed, effects, state["deviance"], state["iterations"], state["converged"]
        )
        return {
            "family": options.get("family", gaussian),
            "solution": solution,
            "groups": Groups.of(rows),
        }
