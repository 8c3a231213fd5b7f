"""Remarks that the printouts and warnings of several models share."""

from collections.abc import Iterable, Iterator, Sequence

from ..errors import listing, warn
from ..estimation.least_squares import Estimates
from ..estimation.multinomial import MultinomialEstimates
from ..estimation.records import Model
from ..estimation.regression import Regression
from ..inference.outliers import Extremes


def deleted_rows(fit: Model) -> Iterator[str]:
    if count := fit.rows.dropped:
        yield f"  ({count} observation{'s' * (count > 1)} deleted due to missingness)"


def troubles(
    estimates: Estimates | MultinomialEstimates, names: Sequence[str], remedy: str
) -> Iterator[str]:
    if estimates.infinite:
        yield (
            "The data are separated, so these estimates are infinite: "
            f"{listing((names[j] for j in estimates.infinite), 30)}.\n"
            "They show the last iterate, and their errors are NaN.\n"
            f"For finite ones, {remedy}merge or drop the levels concerned."
        )
    if not estimates.converged:
        advice = " Raise maxit." * (isinstance(estimates, Estimates) and not estimates.infinite)
        yield f"The fit did not converge in {estimates.iterations} iterations.{advice}"


def regression_troubles(fit: Regression) -> Iterator[str]:
    remedy = 'use logistic regression with method="firth", or ' * (fit.family.kind == "binomial")
    yield from troubles(fit.estimates, fit.design.names, remedy)
    if fit.estimates.on_boundary:
        yield (
            f"Some fitted means are at the edge of what {fit.family} allows, so the errors and "
            "tests do not hold.\nUse the family's default link."
        )


def announce(estimates: Estimates | MultinomialEstimates, others: Iterable[str]) -> None:
    if len(estimates.decomposition.triangle.aliased):
        causes = estimates.decomposition.dependencies()
        warn(f"Some columns are aliased, and their coefficients are NaN: {causes}.")
    for message in others:
        warn(message)


def footer(inflation: str | None, extremes: Iterable[Extremes]) -> str:
    lines = [f"Largest VIF: {inflation}"] if inflation else []
    for name, found in zip(("hat value", "studentized residual"), extremes):
        lines += [f"Largest {name}: {value:.4g} (row {row})" for value, row in found.found]
    return "\n" + "\n".join(lines)
