"""Pictures of confidence intervals."""

from typing import Any

from ..errors import ArgumentError
from . import canvas


def plot_differences(differences: Any, ax: Any = None) -> Any:
    """Draw the interval of each difference, in a panel for each term. `ax` suits one term.

    Examples
    --------
    >>> tukey_hsd(aov("Sales ~ ShelveLoc", datasets.load("Carseats"))).plot().get_xlabel()
    'Differences in mean levels of ShelveLoc'
    """
    if len(differences) == 1:
        axes = [picture := canvas.one_panel(ax)]
    elif ax is None:
        picture, axes = canvas.panels(len(differences))
    else:
        raise ArgumentError("ax holds one term. Choose it with which=.")
    title = f"{100 * differences.conf_level:g}% family-wise confidence level"
    for panel, (term, table) in zip(axes, differences.items()):
        places = range(len(table))
        panel.axvline(0, linestyle="--", color="0.6")
        panel.errorbar(table["diff"], places, xerr=table["upr"] - table["diff"], fmt="o", capsize=3)
        panel.set_yticks(places, [canvas.literal(label) for label in table.index])
        panel.set_ylim(len(table) - 0.5, -0.5)
        canvas.label(panel, f"Differences in mean levels of {term}", "", title)
    return picture
