"""Every model, for the tests that run them all. The manual's example of a new one is among them."""

import re
import sys
import types
from pathlib import Path

import statmodels_lite as sl

_PAGE = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text("utf-8")
(EXAMPLE,) = re.findall(r"```python\n(.*?)```", _PAGE, re.DOTALL)
_module = sys.modules["tobit_example"] = types.ModuleType("tobit_example")
exec(EXAMPLE, vars(_module))
tobit = _module.tobit


def _model(fitter, response, *arguments, **options):
    return lambda data, terms="x + z + h", **keywords: fitter(
        f"{response} ~ {terms}", data, *arguments, **options | keywords
    )


MODELS = {
    "lm": _model(sl.lm, "y"),
    "glm": _model(sl.glm, "ok", sl.binomial, epsilon=1e-12),
    "glm_nb": _model(sl.glm_nb, "I(count * k)"),
    "multinom": _model(sl.multinom, "g"),
    "polr": _model(sl.polr, "cut(y, c(0, 4, 5, 6, 12))"),
    "lda": _model(sl.lda, "g"),
    "qda": _model(sl.qda, "ok"),
    "naive_bayes": _model(sl.naive_bayes, "g"),
    "knn": _model(sl.knn, "ok", 5),
    "tobit": _model(tobit, "pmax(y - 4.5, 0)"),
}
WEIGHTED = ["lm", "glm", "glm_nb", "multinom", "polr", "tobit"]
