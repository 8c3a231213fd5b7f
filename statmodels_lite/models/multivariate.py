"""Linear models of several responses: an `lm` for each, and the tests that join them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ..design.request import Request
from ..engine.blocks import Block
from ..engine.prepare import prepare
from ..engine.rows import Rows
from ..errors import ArgumentError, DataError, FitError, ModelError, check_flags
from ..formula.syntax import Call, Empty, Expression, Number, deparse
from ..inference import multivariate_tests
from ..inference.anova import chosen_type, numbered_formulas, summing_to_zero
from ..inference.multivariate_tests import MultivariateTable
from ..inference.same_rows import check_same_rows
from ..inference.variance_tables import Several, VarianceTable, stacked, terms_parts
from ..numerics import tolerances, triangular
from ..numerics.arrays import Floats, column_squares
from ..numerics.digits import format_numbers
from ..report.document import Grid, Part
from ..report.results import AnovaTable, Table
from ..storage import version2
from . import components
from .analysis_of_variance import balance_notes
from .linear import ByFormula, LinearFit
from .notes import deletion_note


def _responses(rows: Rows) -> dict[str, Expression]:
    """Each column of the response by its name, as an expression of its own."""
    design = rows.design
    node, names = design.formula.variables[design.response], design.response_columns
    if len(names) < 2:
        raise DataError('Several responses are needed, as in "cbind(y1, y2) ~ x".')
    if isinstance(node, Call) and node.function == "cbind" and len(node.operands) == len(names):
        parts = list(node.operands)
        names = tuple(keyword or deparse(part) for keyword, part in zip(node.keywords, parts))
    else:
        parts = [Call("[", (node, Empty(), Number(j + 1)), ("",) * 3) for j in range(len(names))]
        names = tuple(f"Y{name}" if name.isdigit() else name for name in names)
    if len(set(names)) < len(names):
        raise DataError("The responses need different names.")
    return dict(zip(names, parts))


def _for_each(name: str) -> Callable[..., Any]:
    """A method of `lm` that gives a number or a vector, with a column for each response."""

    def method(self: MultivariateFit, *arguments: Any, **keywords: Any) -> Any:
        found = {k: getattr(fit, name)(*arguments, **keywords) for k, fit in self.fits.items()}
        first = next(iter(found.values()))
        if np.isscalar(first):
            return pd.Series(found)
        if first.ndim > 1:
            raise ArgumentError(f'For a table of each response, call fit.fits["name"].{name}.')
        return first.to_frame(next(iter(found))).assign(**found)

    method.__name__, method.__doc__ = name, f"`{name}` of each response."
    return method


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MultivariateFit(ByFormula):
    """What `lm` returns for several responses. `fits` has the `lm` of each, on the same rows."""

    fitter = "lm of several responses"
    row_arguments = ("weights", "offset")
    fits: dict[str, LinearFit]

    @classmethod
    def estimate(cls, request: Request, **options: Any) -> Self:
        return cls._of_rows(prepare(request), request)

    @classmethod
    def _of_rows(cls, rows: Rows, request: Request) -> Self:
        formula = rows.design.formula
        right = formula.respelled().removeprefix(
            deparse(formula.variables[rows.design.response], True)
        )
        same_rows = request.changed(complete_in={**request.complete_in, **formula.variables})
        fits = {
            name: LinearFit.estimate(same_rows.changed(formula=deparse(node, True) + right))
            for name, node in _responses(rows).items()
        }
        count = next(iter(fits.values())).count
        return cls(rows=rows, request=request, options={}, count=count, fits=fits)

    @property
    def _first(self) -> LinearFit:
        return next(iter(self.fits.values()))

    def forecast(self, block: Block) -> Any:
        raise ModelError('This needs one response. Choose it, as fit.fits["name"].')

    coef, fitted, residuals = _for_each("coef"), _for_each("fitted"), _for_each("residuals")
    predict, sigma, deviance = _for_each("predict"), _for_each("sigma"), _for_each("deviance")
    rstandard, rstudent = _for_each("rstandard"), _for_each("rstudent")
    cooks_distance = _for_each("cooks_distance")

    def _components(self) -> components.Components:
        own = components.attributes("residuals", "df.residual")
        own |= {"coefficients": type(self).coef, "fitted.values": type(self).fitted}
        return super()._components() | own | {"rank": lambda fit: fit._first.rank}

    def hatvalues(self) -> Any:
        return self._first.hatvalues()

    def df_residual(self) -> int:
        return self._first.df_residual()

    @property
    def _residual_root(self) -> Floats:
        """A triangle with the cross-products of the residuals."""
        points = np.transpose([fit.point for fit in self.fits.values()])

        def of_block(block: Block) -> triangular.Reduced:
            residuals = block.counts - block.offset - block.times(points)
            return triangular.Reduced.of((residuals * np.sqrt(block.weighted(1.0))).T)

        return self.figure("residual_root", lambda: self.rows.fold(of_block).rows)

    def vcov(self) -> pd.DataFrame:
        first, root = self._first, self._residual_root
        unscaled = first.estimates.root @ first.estimates.root.T
        unscaled[first.factor.aliased] = unscaled[:, first.factor.aliased] = np.nan
        names = [f"{response}:{name}" for response in self.fits for name in self.design.names]
        return pd.DataFrame(np.kron(root.T @ root / first.df, unscaled), names, names)

    def confint(self, parm: Any = None, level: float = 0.95) -> pd.DataFrame:
        tables = (fit.confint(parm, level).add_prefix(f"{k}:", 0) for k, fit in self.fits.items())
        return pd.concat(tables)

    def _stacked(self, function: Callable[[LinearFit], pd.DataFrame]) -> pd.DataFrame:
        return stacked({name: function(fit) for name, fit in self.fits.items()}, "response")

    def tidy(self, *arguments: Any, **keywords: Any) -> pd.DataFrame:
        return self._stacked(lambda fit: fit.tidy(*arguments, **keywords))

    def glance(self) -> pd.DataFrame:
        return self._stacked(LinearFit.glance)

    def cross_validate(self, k: Any = 10, seed: Any = None) -> Several:  # type: ignore[override]
        """Of each response, on the same folds."""
        seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
        found = {name: fit.cross_validate(k, deepcopy(seed)) for name, fit in self.fits.items()}
        return Several(found, "Response {} :")

    def summary(self) -> Any:
        return Several({name: fit.summary() for name, fit in self.fits.items()}, "Response {} :\n")

    def summary_aov(self) -> Several:
        """The analysis of variance of each response.

        Returns
        -------
        Several
            A table for each response, by its name.

        Examples
        --------
        >>> fit = manova("cbind(mpg, weight) ~ factor(origin)", datasets.load("Auto"))
        >>> list(summary_aov(fit))
        ['mpg', 'weight']
        """
        tables = {name: VarianceTable.of(fit.anova().table, 5) for name, fit in self.fits.items()}
        return Several(tables, " Response {} :", notes=deletion_note(self))

    # Tests

    def _explained(self) -> Floats:
        """Q'Y."""
        return self._first.factor.triangle.root @ np.transpose(
            [f.point for f in self.fits.values()]
        )

    def _effects(self) -> Floats:
        """Q'Y, in units that make the residuals' cross-products the identity."""
        first, root, explained = self._first, self._residual_root, self._explained()
        norms = np.sqrt(column_squares(root))
        least = tolerances.GRAM * norms + tolerances.RAW_ROUNDING * np.linalg.norm(
            explained, axis=0
        )
        if first.df < len(norms) or (np.abs(root.diagonal()) <= least).any():
            raise FitError("The residuals of the responses are collinear. Drop one of them.")
        return explained @ triangular.solve_upper(root, np.eye(len(root)))

    def _sequential(self, test: str, with_intercept: bool) -> pd.DataFrame:
        effects, kept, design = self._effects(), self._first.factor.kept, self.design
        spans = {"(Intercept)": slice(0, design.intercept * with_intercept)}
        spans |= {term.label: span for term, span in zip(design.terms, design.spans)}
        hypotheses = {k: effects[(kept >= s.start) & (kept < s.stop)] for k, s in spans.items()}
        table = multivariate_tests.tested(hypotheses, self._first.df, test)
        table.loc["Residuals"] = [self._first.df, *[np.nan] * 5]
        return table

    def _added(self, effects: Floats, before: list[int], columns: Floats) -> Floats:
        """The effects of further columns, after those of some terms."""
        known = self._first.factor.triangle.root[:, self.design.columns_of(before)]
        both = np.column_stack([known, columns])
        norms = np.sqrt(column_squares(both))
        triangle, rotated = triangular.from_rows(np.column_stack([both, effects]), norms, norms)
        return rotated[: triangle.rank][triangle.kept >= known.shape[1]]

    def _hypotheses(self, kind: int, effects: Callable[[Self], Floats]) -> dict[str, Floats]:
        """What the intercept and each term add to the effects, by the rule of type 2 or 3."""
        fit = self if kind == 2 else summing_to_zero(self)
        if kind == 3 and len(fit._first.factor.aliased):
            raise FitError("Type 3 tests are not defined, as some columns are aliased. Use type=2.")
        own, design, root = effects(fit), fit.design, fit._first.factor.triangle.root
        terms, hypotheses = [set(term.variables) for term in design.terms], {}
        if design.intercept:
            row = fit._first.estimates.root[:1] if kind == 3 else root[:, :1].T
            hypotheses["(Intercept)"] = row @ own / np.linalg.norm(row)
        for t, term in enumerate(terms):
            others = [
                u for u, other in enumerate(terms) if u != t and not (other > term and kind == 2)
            ]
            hypotheses[design.terms[t].label] = fit._added(own, others, root[:, design.spans[t]])
        return hypotheses

    def _marginal(self, kind: int, test: str) -> Table:
        hypotheses = self._hypotheses(kind, MultivariateFit._effects)
        if kind == 2:
            hypotheses.pop("(Intercept)", None)
        table = multivariate_tests.tested(hypotheses, self._first.df, test)
        heading = f"Type {'I' * kind} MANOVA Tests: {test} test statistic"
        return MultivariateTable(table.rename(columns={test: "test stat"}), [heading])

    def _against(self, other: MultivariateFit, test: str) -> Table:
        if not isinstance(other, MultivariateFit) or list(other.fits) != list(self.fits):
            raise ModelError("anova compares fits of the same responses.")
        for pair in zip(self.fits.values(), other.fits.values()):
            check_same_rows(list(pair))
        small, large = sorted((self, other), key=lambda fit: fit._first.rank)
        terms = [set(term.variables) for term in large.design.terms]
        held = [set(term.variables) for term in small.design.terms]
        if (
            any(term not in terms for term in held)
            or small.design.intercept != large.design.intercept
        ):
            raise ModelError("The larger fit must have every term of the smaller.")
        root = large._first.factor.triangle.root
        effects = large._added(large._effects(), list(map(terms.index, held)), root)
        table = multivariate_tests.tested({"2": effects}, large._first.df, test).reindex(["1", "2"])
        dfs = [fit._first.df for fit in (self, other)]
        table["Df"] = [np.nan, dfs[1] - dfs[0]]
        spreads = [np.log(np.abs(fit._residual_root.diagonal())).mean() for fit in (self, other)]
        table.insert(0, "Res.Df", dfs)
        table.insert(2, "Gen.var.", np.exp(2 * np.array(spreads)) / dfs)
        heading = ["Analysis of Variance Table\n", *numbered_formulas([self, other])]
        return AnovaTable(table.set_axis([1, 2]), heading)

    def anova(self, other: Any = None, /, *, type: Any = 1, test: Any = None) -> Table:
        """Test each term, or compare two nested fits.

        `test` is "Pillai" (the default), "Wilks", "Hotelling-Lawley" or "Roy".
        """
        kind, test = chosen_type(type), multivariate_tests.chosen(test or "Pillai")
        if other is not None:
            if kind != 1:
                raise ArgumentError("type applies to the terms of one fit.")
            return self._against(other, test)
        if kind != 1:
            return self._marginal(kind, test)
        return MultivariateTable(self._sequential(test, True), ["Analysis of Variance Table\n"])

    # Printing and saving

    def warnings(self) -> Iterator[str]:
        return self._first.warnings()

    def _parts(self) -> Iterable[Part]:
        table = self.coef()
        texts = np.reshape(format_numbers(table.to_numpy().ravel("F"), 4), table.shape[::-1])
        grid = Grid(list(table.columns), texts.tolist(), list(table.index), gap=2)
        return ["Call:", self.call, "\nCoefficients:", grid]

    def _compute_figures(self) -> list[Any]:
        return [self.call, self._residual_root, *(f._compute_figures() for f in self.fits.values())]

    def state(self) -> dict[str, Any]:
        return {
            "responses": list(self.fits),
            "fits": list(map(version2.describe, self.fits.values())),
        }

    @classmethod
    def restored(
        cls, rows: Rows, options: dict[str, Any], state: Mapping[str, Any]
    ) -> dict[str, Any]:
        env = {name: own.function for name, own in rows.design.recipe.env.items() if callable(own)}
        fits = (version2.build(document, LinearFit, env) for document in state["fits"])
        return {"fits": dict(zip(state["responses"], fits))}


class SeveralAovFit(MultivariateFit):
    fitter = "aov of several responses"

    def summary(self) -> Any:
        return self.summary_aov()

    def _parts(self) -> Iterable[Part]:
        yield f"Call:\n   {self.call}"
        yield from terms_parts({name: fit.anova().table for name, fit in self.fits.items()})
        yield from balance_notes(self._first)


class ManovaFit(SeveralAovFit):
    """What `manova` returns: all that an `lm` of several responses has."""

    fitter = "manova"

    def summary(self, test: str = "Pillai", intercept: bool = False) -> MultivariateTable:
        """Test the terms in order, by "Pillai", "Wilks", "Hotelling-Lawley" or "Roy"."""
        check_flags(intercept=intercept)
        return MultivariateTable(self._sequential(multivariate_tests.chosen(test), intercept))

    def tidy(self, test: str = "Pillai") -> pd.DataFrame:
        return self.summary(test).tidy()
