"""Stepwise selection."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..errors import ArgumentError, FitError, check_number, choose, is_flag
from ..formula.terms import Terms
from ..numerics.progress import progress_bar
from ..report.results import AnovaTable
from .capabilities import HasLikelihood
from .model import Model, Move, Selection
from .selection import Candidates, changes, enlarged, on_same_rows, read_scope

# As in R, a move must lower the criterion of the refitted model, but for this much rounding.
_ROUNDING = 1e-7


def step[Fit: HasLikelihood](
    fit: Fit, scope: Any = None, direction: str | None = None, k: float = 2, trace: int = 0
) -> Fit:
    """Add or drop one term at a time while the AIC falls. The result's `steps` lists the path.

    `cross_validate` and `compare` repeat the search inside each fold.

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

    Returns
    -------
    Fit
        The chosen model.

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
    default, directions = "backward" if scope is None else "both", ("both", "backward", "forward")
    direction = default if direction is None else choose("direction", direction, directions)
    check_number("k", k)
    check_number("trace", int(trace) if is_flag(trace) else trace, 0)
    bounds = scope if isinstance(scope, Mapping) else {"upper": scope}
    if unknown := set(bounds) - {"lower", "upper"}:
        raise ArgumentError(f'The keys of scope are "lower" and "upper", not {unknown.pop()!r}.')
    search = _Search(bounds.get("lower"), bounds.get("upper"), direction, k)
    return search(fit, bool(trace)).with_warnings()


@dataclass(frozen=True)
class _Search:
    """The bounds stay as given, since "." means whichever fit the search starts from."""

    lower: Any
    upper: Any
    direction: str
    k: float

    def _moves(
        self, candidates: Candidates, model: list[int], lower: Terms, upper: Terms
    ) -> dict[str, list[int]]:
        moves = {"<none>": model}
        if self.direction != "forward":
            held = candidates.positions(lower.terms)
            for t in candidates.droppable(model):
                if t not in held:
                    moves[f"- {candidates.label(t)}"] = [u for u in model if u != t]
        if self.direction != "backward":
            for t in candidates.addable(model, candidates.positions(upper.terms)):
                grown = sorted([*model, t], key=lambda u: len(candidates.terms[u]))
                moves[f"+ {candidates.label(t)}"] = grown
        return moves

    @np.errstate(all="ignore")
    def __call__[Fit: HasLikelihood](self, fit: Fit, trace: bool = False) -> Fit:
        if not np.isfinite(criterion := fit.criterion(self.k)):
            raise FitError("This fit has no finite AIC, so step cannot rank models. Use drop1.")
        lower = read_scope(fit, "~ 1" if self.lower is None else self.lower)
        upper = read_scope(fit, fit if self.upper is None else self.upper)
        largest = fit if self.direction == "backward" else enlarged(fit, upper)
        candidates, formula = Candidates(largest), largest.design.formula
        model = candidates.positions(fit.design.formula.terms)
        path = [Move("", fit.sample_size - fit.rank, fit.whole.deviance, criterion)]
        current, visited = fit, set[frozenset[int]]()

        def refitted(terms: list[int]) -> Fit:
            return on_same_rows(fit, formula, [formula.terms[t] for t in terms])

        with progress_bar("Stepwise selection", None) as bar:
            while frozenset(model) not in visited:
                visited.add(frozenset(model))
                if not fit.criterion_follows_deviance:
                    candidates = Candidates(largest.with_nuisance_of(current))
                moves = self._moves(candidates, model, lower, upper)
                models = {move: candidates.fit(terms) for move, terms in moves.items()}
                table = changes(fit, models, criterion, self.k, None)
                idle = [move for move in table.index[table["Df"] == 0] if move.startswith("-")]
                ranked = table[table["Df"] != 0].sort_values("AIC", kind="stable")
                if trace:
                    title = f"{'Step' if path[1:] else 'Start'}:  AIC={round(criterion, 2):.7g}"
                    spelt = formula.spell(formula.terms[t] for t in model)
                    print(AnovaTable(ranked, [title, f"{spelt}\n"]), end="\n\n")
                if (move := idle[-1] if idle else ranked.index[0]) == "<none>":
                    break
                reached, lowered = models[move], float(table["AIC"][move])
                if not fit.criterion_follows_deviance:
                    current = refitted(moves[move])
                    reached, lowered = current.whole, current.criterion(self.k)
                    if lowered >= criterion + _ROUNDING:
                        model = moves[move]
                        break
                model, criterion = moves[move], lowered
                path.append(Move(move, fit.sample_size - reached.rank, reached.deviance, criterion))
                bar.update()
        columns = tuple(largest.design.recipe.types)
        return replace(refitted(model), selection=Selection(path, fit, self, columns))


def steps(fit: Model) -> pd.DataFrame | None:
    """The path by which `step` reached this fit: R's `$anova`."""
    if fit.selection is None:
        return None
    path = pd.DataFrame(fit.selection.path, columns=["Step", "Resid. Df", "Resid. Dev", "AIC"])
    path.insert(1, "Df", path["Resid. Df"].diff())
    path.insert(2, "Deviance", path["Resid. Dev"].diff().abs())
    return path
