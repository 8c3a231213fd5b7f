"""The training rows as pictures need them."""

import numpy as np

from ..design.reference_grid import ReferenceGrid
from ..engine.rows import Rows
from ..inference.model import Model


def drawn_rows(fit: Model) -> Rows:
    """Those of positive weight."""
    rows = fit.rows
    rows.require_memory("A plot", "Plot a fit to a sample of the rows.")
    if fit.count == rows.size:
        return rows
    return rows.only(rows.positions[rows.gather(lambda block: block.weights, width=0)[0] > 0])


def reference_grid(fit: Model, rows: Rows) -> ReferenceGrid:
    weights = np.ones(rows.size)
    if fit.weights_count_cases or fit.design.has_counts:
        weights = rows.gather(lambda block: block.weights, width=0)[0]
    return ReferenceGrid(
        fit.design, rows.as_frame(list(fit.design.prediction_recipe.types)), weights
    )
