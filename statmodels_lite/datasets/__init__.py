"""Data sets of *An Introduction to Statistical Learning*, from its authors' ISLP package."""

from importlib.resources import as_file, files

import pandas as pd

from ..errors import DataError, listing, suggestion

__all__ = ["NAMES", "load"]

NAMES = ("Auto", "Boston", "Carseats", "Credit", "Default", "Smarket")


def load(name: str) -> pd.DataFrame:
    """A fresh copy of Auto, Boston, Carseats, Credit, Default or Smarket.

    Columns that are factors in R are categories. Credit is as in ISLP: it has an `ID`, and
    `Gender` and `Ethnicity` where R's ISLR2 has `Own` and `Region`.

    Examples
    --------
    >>> datasets.load("Default").head(2)
      default student     balance        income
    0      No      No  729.526495  44361.625074
    1      No     Yes  817.180407  12106.134700
    """
    if (title := str(name).capitalize()) not in NAMES:
        raise DataError(
            f"No data set {name!r}.{suggestion(title, NAMES)} There are {listing(NAMES)}."
        )
    with as_file(files(__name__) / f"{title}.csv.gz") as path:
        frame = pd.read_csv(path)
    return frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category")).copy()
