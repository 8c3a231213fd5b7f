"""Remarks that the printouts and warnings of several models share."""

from collections.abc import Iterable, Iterator

from ..design.frozen import Categories, Design, Numbers
from ..errors import listing
from ..formula.syntax import Name
from ..inference.capabilities import HasCoefficients
from ..inference.model import Model
from ..inference.outliers import Extremes

_UNIT_NAMES = {1: "seconds", 60: "minutes", 3_600: "hours", 86_400: "days", 604_800: "weeks"}


def deleted_rows(fit: Model) -> Iterator[str]:
    if count := fit.rows.dropped:
        yield f"  ({count} observation{'s' * (count > 1)} deleted due to missingness)"


def convergence_troubles(
    fit: HasCoefficients, converged: bool, iterations: int, remedy: str, advice: str = ""
) -> Iterator[str]:
    estimates = fit.estimates
    if infinite := estimates.separation.infinite:
        yield (
            "The data are separated, so these estimates are infinite: "
            f"{listing((estimates.names[j] for j in infinite), 30)}.\n"
            "They show the last iterate, and their errors are NaN.\n"
            f"For finite ones, {remedy}merge or drop the levels concerned."
        )
    if not converged:
        message = f"The fit did not converge in {iterations} iterations."
        yield f"{message} {advice}" if advice and not infinite else message


def coding_notes(fit: Model) -> list[str]:
    """What the names of the coefficients leave unsaid."""
    notes = fit.figure("notes", lambda: [*_time_units(fit.design), *_trends(fit)])
    return [f"\n{note}" for note in notes]


def _time_units(design: Design) -> Iterator[str]:
    by_unit: dict[int, list[str]] = {}
    for label in (design.response, *design.predictors):
        if isinstance(known := design.variables[label], Numbers) and known.seconds_per_unit:
            by_unit.setdefault(known.seconds_per_unit, []).append(label)
    for unit, labels in by_unit.items():
        yield f"Time is counted in {_UNIT_NAMES[unit]} in {listing(labels)}."


def _trends(fit: Model) -> Iterator[str]:
    """For columns that came ordered, whose polynomial contrasts nobody asked for."""
    design, labels = fit.design, dict[str, str]()
    for term in design.terms:
        for label, coding in zip(term.variables, term.codings):
            node, known = design.recipe.expressions[label], design.variables[label]
            is_trend = coding and coding.names[0] == ".L" and isinstance(known, Categories)
            if is_trend and isinstance(node, Name) and not fit.arguments.contrasts_for([(label,)]):
                labels[label] = node.name
    if labels:
        plain = ", ".join(f'"{name}": "contr.treatment"' for name in list(labels.values())[:3])
        yield (
            f"{listing(labels)} {'are' if len(labels) > 1 else 'is'} ordered, so .L is the linear "
            "trend across the levels, .Q the quadratic, and so on.\n"
            f"To compare each level with the first, pass contrasts={{{plain}}}."
        )


def footer(inflation: str | None, extremes: Iterable[Extremes]) -> str:
    lines = [f"Largest VIF: {inflation}"] if inflation else []
    for name, found in zip(("hat value", "studentized residual"), extremes):
        lines += [f"Largest {name}: {value:.4g} (row {row})" for value, row, _ in found.found]
    return "\n" + "\n".join(lines)


def deletion_note(fit: Model) -> list[str]:
    """As an analysis of variance has it."""
    return [line.strip(" ()") for line in deleted_rows(fit)]
