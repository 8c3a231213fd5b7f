"""New responses from a fit, and residuals that are normal whenever the model is right."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..engine.blocks import Block
from ..errors import FitError, check_number
from ..numerics import sampling
from ..numerics.arrays import Floats, is_whole
from ..numerics.r_random import RRandom, as_generator
from .capabilities import HasClasses, HasFamily, HasPredictor

_ALTERNATIVE = "Fit a sample of the rows."


def has_distribution(fit: HasFamily) -> bool:
    """Whether the responses are such as the family could give."""
    if not (fit.family.has_likelihood and fit.family.is_count):
        return fit.family.has_likelihood
    sizes = case_sizes(fit)
    return not fit.rows.fold(lambda b: np.count_nonzero(~is_whole(b.y * sizes(b))), 0)


def case_sizes(fit: HasFamily) -> Callable[[Block], Floats]:
    """The weights that belong to one response: trials, exposure or precision, but no frequency."""
    are_frequencies = fit.is_frequency_table
    if fit.family.is_count and not fit.family.takes_trials and fit.design.is_weighted:
        are_frequencies = not fit.rows.fold(lambda block: np.count_nonzero(~is_whole(block.y)), 0)

    def sizes(block: Block) -> Floats:
        own = block.weights if block.trials is None else block.trials
        return np.ones(block.size) if own is None or are_frequencies else own

    return sizes


def _check_distribution(fit: HasFamily, purpose: str) -> None:
    if not fit.family.has_likelihood:
        raise FitError(
            f"{purpose} needs a distribution, and the {fit.family.name} family has none."
        )
    if not has_distribution(fit):
        raise FitError(f"{purpose} needs whole counts, and those of {fit.design.response} are not.")


def randomised(
    fit: HasPredictor, tails: Callable[[Block], sampling.Tails], seed: Any
) -> Callable[[Block], Floats]:
    fit.rows.require_memory("A random residual", _ALTERNATIVE)
    uniform = as_generator(seed).random(fit.rows.size)
    return lambda block: tails(block).normal_scores(uniform[block.rows])


def quantile_residuals(fit: HasFamily, seed: Any) -> Callable[[Block], Floats]:
    """Dunn and Smyth's (1996). Those of counts are drawn at random within their step."""
    _check_distribution(fit, "A quantile residual")
    sizes, dispersion = case_sizes(fit), fit.dispersion

    def tails(block: Block) -> sampling.Tails:
        return sampling.tails(fit.family, block.y, fit.means(block)[0], sizes(block), dispersion)

    def standardised(block: Block) -> Floats:
        return (block.y - fit.means(block)[0]) * np.sqrt(sizes(block) / dispersion)

    if fit.family.is_count:
        return randomised(fit, tails, seed)
    return standardised if fit.family.name == "gaussian" else lambda b: tails(b).normal_scores(0.5)


def as_simulations(fit: HasPredictor, values: Floats, parts: Any = ("",)) -> pd.DataFrame:
    """From simulations × parts × rows."""
    names = [
        f"sim_{i}" + f".{part}" * bool(part) for i in range(1, len(values) + 1) for part in parts
    ]
    flat = values.reshape(len(names), -1)
    return fit.rows.per_row(lambda block: flat[:, block.rows], names, width=0)


def _as_classes(fit: HasClasses, frame: pd.DataFrame) -> pd.DataFrame:
    codes = frame.fillna(-1).astype(int)
    return pd.DataFrame(
        {k: pd.Categorical.from_codes(v, fit.class_values) for k, v in codes.items()}, frame.index
    )


def check_simulations(fit: HasPredictor, nsim: Any) -> None:
    check_number("nsim", nsim, 1, whole=True)
    fit.rows.require_memory("simulate", _ALTERNATIVE)


def in_form_of_response(fit: HasPredictor, values: Floats, trials: Floats) -> pd.DataFrame:
    """From simulations × rows of numbers, or of shares of the trials."""
    design = fit.design
    if design.has_counts:
        successes = np.rint(np.nan_to_num(values) * trials)
        parts = [name or str(j) for j, name in enumerate(design.response_columns, 1)]
        return as_simulations(fit, np.stack([successes, trials - successes], axis=1), parts)
    frame = as_simulations(fit, values)
    return (
        _as_classes(fit, frame)
        if isinstance(fit, HasClasses) and design.classes and trials.max() <= 1
        else frame
    )


@np.errstate(all="ignore")
def simulate(fit: HasFamily, nsim: int = 1, seed: int | RRandom | None = None) -> pd.DataFrame:
    """New responses for the training rows, from the fitted model.

    Parameters
    ----------
    nsim
        How many sets to draw.
    seed
        Makes them repeatable. They are R's own after `set.seed(seed)` for normal responses, for
        Poisson ones with means under 10, and for binomial ones that expect under 30 of an outcome.

    Returns
    -------
    DataFrame
        A column for each set, in the response's own form. Counts of several outcomes have a column
        for each, as do weighted classes. A binomial row with a weight gives a share of its cases.

    Examples
    --------
    >>> simulate(lm("mpg ~ weight", datasets.load("Auto")), 2, seed=1).head(2).round(2)
       sim_1  sim_2
    0  16.71  24.15
    1  18.77  19.30
    """
    check_simulations(fit, nsim)
    weights, (mu,) = simulated_sizes(fit), fit.rows.gather(fit.means)
    values = drawn(fit, as_generator(seed), np.tile(mu, int(nsim)), np.tile(weights, int(nsim)))
    return in_form_of_response(fit, values.reshape(int(nsim), -1), weights)


def simulated_sizes(fit: HasFamily) -> Floats:
    _check_distribution(fit, "simulate")
    (weights,) = fit.rows.gather(fit.case_weights() if fit.is_frequency_table else case_sizes(fit))
    if fit.family.takes_trials and not is_whole(weights).all():
        raise FitError("simulate needs whole numbers of trials, and these weights are not.")
    return weights


def drawn(fit: HasFamily, random: Any, mu: Floats, weights: Floats) -> Floats:
    """NaN where there is no weight."""
    values, counted = np.full(len(mu), np.nan), weights > 0
    values[counted] = sampling.draws(
        fit.family, random, mu[counted], weights[counted], fit.dispersion
    )
    return values


def simulate_classes(fit: Any, nsim: int = 1, seed: int | RRandom | None = None) -> pd.DataFrame:
    """New classes for the training rows. Rows with weights or counts get a count of each class."""
    check_simulations(fit, nsim)
    p, random = fit.rows.gather(fit.probabilities, len(fit.classes)), as_generator(seed)
    if not fit.design.has_weights:
        uniform = random.random(int(nsim) * p.shape[1]).reshape(int(nsim), 1, -1)
        return _as_classes(fit, as_simulations(fit, (uniform > p.cumsum(axis=0)[:-1]).sum(axis=1)))
    cases = fit.rows.gather(lambda block: block.weights if block.trials is None else block.trials)[
        0
    ]
    if not is_whole(cases).all():
        raise FitError("simulate needs whole numbers of cases, and these weights are not.")
    counts = random.multinomial(
        np.rint(cases).astype(np.int64), (p / p.sum(axis=0)).T, (int(nsim), len(cases))
    )
    return as_simulations(fit, counts.transpose(0, 2, 1), fit.classes)
