"""The models behind the saved files, and what each is asked.

`python -m tests.saved.models` writes the files that are lacking, and what they answer.
A file that exists is never written again, and only the current version's folder is written to.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import statmodels_lite as sl
from statmodels_lite.storage.files import VERSION

from ..conftest import read_mixed

HERE = Path(__file__).parent
FUNCTIONS = {"half": lambda v: v / 2, "centred": lambda v: v - v.mean()}
VALUES = {"edge": [0.0], "launch": np.datetime64("2024-01-20"), "wait": np.timedelta64(9, "D")}


def frame():
    d = read_mixed()
    steps = np.arange(len(d))
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(steps * 37 % 80, "D")
    time = day + pd.to_timedelta(steps * 5 % 24, "h")
    month = pd.to_datetime(d.w.map("2024-0{}-01".format))
    return d.assign(
        day=day,
        date=day.date,
        end=day + pd.to_timedelta(d.k, "D"),
        time=time,
        zoned=time.tz_localize("UTC").tz_convert("Asia/Tokyo"),
        month=month,
        zoned_month=month.dt.tz_localize("Europe/Berlin"),
        span=pd.to_timedelta(d.k, "D"),
        iso=day.strftime("%Y-%m-%d"),
        band=pd.cut(d.x, [0, 3, 5, 8]),
        quarter=pd.qcut(d.z, 4),
        percent=d.k.astype(str) + "0%",
        digits=d.k.astype(str),
        email=d.g + steps.astype(str) + "@example.org",
        region=d.g.replace("c", "NA"),
        binary=(d.ok == "yes") * 1,
        losses=d.trials - d.wins,
    )


TERMS = {
    "poly": "poly(x, 3) + polym(z, k, degree = 2) + poly(w, 2, raw = TRUE)",
    "splines": "bs(x, df = 5) + ns(z, 3) + bs(k, knots = 4, degree = 2)",
    "knot_on_boundary": "bs(w, knots = 4, degree = 1) + bs(k, knots = 1, degree = 1)",
    "summaries": "I(x - mean(x)) + I(z/sd(z)) + I(k/var(k)) + I(w/sum(w)) + I(firm/length(x))",
    "order_statistics": "I(x > median(x)) + I(z/IQR(z)) + I(k > quantile(k, 0.3))"
    " + I((w - min(w))/max(w)) + cut(x, c(range(x), 4), include.lowest = TRUE)",
    "scale": "scale(x) + scale(z, FALSE) + I(gap - mean(gap, na.rm = TRUE))",
    "factors": "factor(w, labels = c('p', 'q', 'q', 'r')) + as.factor(flag) + droplevels(size)"
    " + relevel(g, 'c') + relevel(factor(h), ref = 2)",
    "ordered": "ordered(w) + as.ordered(g) + I(size > 'M') + factor(gap > 5, exclude = NULL)",
    "interaction": "interaction(g, h, drop = TRUE) + interaction(flag, w, sep = '_')",
    "contrasts": "C(g, contr.helmert) + C(size, c(1, -1, 0, 0)) + C(h, base = 2)",
    "cut": "cut(x, 3) + cut(k, c(0, 3, 6, Inf), right = FALSE) + cut(z, c(-Inf, 0, Inf))",
    "codes": "as.numeric(g) + as.integer(size) + as.double(digits) + as.numeric(factor(w))",
    "percent_codes": "as.numeric(percent)",
    "text": "substr(email, 1, 1) + toupper(h) + as.character(w) + ifelse(x > 3, 'up', 'down')",
    "text_codes": "as.numeric(substr(email, 1, 1))",
    "na_level": "region",
    "in_column": "I((k %in% w) * (x - mean(x))) + I(g %in% c('A', 'c'))",
    "tilde": "I(~flag)",
    "own_functions": "half(x) + centred(z)",
    "midnights": "day",
    "dates": "date + I(date > '2024-02-01') + poly(as.Date(end), 2)",
    "times": "ns(time, 2) + I(time >= '2024-02-01 12:00')",
    "date_differences": "I(end - day) + as.numeric(time - day) + I(date - min(date))",
    "mixed_units": "I(day - as.Date('2024-01-01')) + I(day > as.Date('2024-01-15') + 7)"
    " + I(end - date > 4) + pmax(date, as.Date('2024-02-01'))",
    "date_values": "I(day > launch) + I(date - launch) + I(span > wait/2)",
    "date_text": "as.Date(iso) + I(date - mean(date) > 3) + I(time > median(date))",
    "durations": "span + log(span) + cut(span, 2)",
    "cut_dates": "cut(date, as.Date(c('2023-12-01', '2024-02-01', '2024-04-01'))) + cut(time, 3)",
    "date_levels": "factor(month) + x",
    "zoned": "zoned + I(zoned > '2024-02-01') + I(as.Date(zoned) - date)",
    "zoned_levels": "factor(zoned_month)",
    "pd_cut": "band + quarter",
}
MODELS = {
    name: f"lm({f'y ~ {terms}'!r}, d, env=FUNCTIONS | VALUES)" for name, terms in TERMS.items()
} | {
    "subset": """lm("y ~ g + size + factor(w)", d, subset="g != 'c' & size != 'XL' & w < 4")""",
    "aliased": 'lm("y ~ x + I(2 * x) + g", d)',
    "tiny_units": 'lm("y ~ I(x/1e+40) + I(z + 1e+09)", d, weights="w")',
    "coded": 'lm("y ~ factor(firm) * x", pd.concat([d] * 25))',
    "stepped": 'step(lm("y ~ x + z + g + k + w", d))',
    "trials": 'glm("cbind(wins, losses) ~ x + band", d, binomial("probit"))',
    "gamma": """glm("y ~ day + g", d, gamma("log"), weights="w")""",
    "separated": "glm(\"I(binary * (g != 'c')) ~ x + g\", d, binomial)",
    "firth_dates": 'glm("ok ~ date + band", d, method="firth")',
    "multinom_weights": 'multinom("w ~ day + band", d, weights="k")',
    "lda_dummies": 'lda("binary ~ x + g + day", d)',
    "qda_dates": 'qda("ok ~ span + zoned", d, method="mle")',
    "naive_bayes_dates": 'naive_bayes("flag ~ day + band + g", d, prior=[0.4, 0.6])',
    "knn_factors": 'knn("ok ~ x + g + size + band", d, 3)',
    "knn_scaled_factors": 'knn("y ~ x + g + day", d, "cv", scale=True)',
    "knn_integer_classes": 'knn("w ~ x + z", d, 5)',
    "knn_binary": 'knn("binary ~ x + h", d, 3)',
    "knn_reg": 'knn_reg("w ~ x + g", d)',
    "glm_nb": 'glm_nb("I(count * k) ~ x + g", d, offset="log(w)")',
    "glm_nb_at_poisson": 'glm_nb("w ~ x", d)',
    "negative_binomial": 'glm("count ~ x", d, negative_binomial(1.5, "sqrt"))',
    "quasi": 'glm("count ~ x", d, quasi("log", "mu^2"))',
    "polr": 'polr("size ~ x + g", d, "cloglog", weights="w")',
    "multinom_counts": 'multinom("cbind(wins, losses, k) ~ x", d)',
    "units": """lm("y ~ difftime(time, day, units = 'mins') + cut(day, 'month')", d)""",
    "fewer_contrasts": 'lm("y ~ C(size, , 1) + unclass(g) + poly(x, 2)[, 2]", d)',
    "aov": 'aov("y ~ g * h", d)',
    "strata": 'aov("y ~ g * h + Error(factor(firm))", d)',
    "responses": 'lm("cbind(y, log(x)) ~ g + half(z)", d, env=FUNCTIONS)',
    "glmnet": 'glmnet("size ~ x + g + day", d, "multinomial", alpha=0.5, nlambda=5)',
    "cv_glmnet": 'cv_glmnet("y ~ poly(x, 2) + g", d, weights="w", nlambda=9, foldid=d.k)',
    "lmer": 'lmer("y ~ poly(x, 2) + g + (z | firm) + (1 | h:flag)", d, weights="w")',
    "glmer": 'glmer("count ~ z + (1 | firm)", d, poisson, n_agq=5)',
    "regsubsets": 'regsubsets("y ~ x + z + g", d, force_in="z")',
    "prcomp": 'prcomp("~ x + log(k) + h", d, scale=True)',
    "pcr": 'pcr("y ~ x + z + g", d, scale=True, validation="CV", seed=1)',
    "plsr": 'plsr("y ~ x + z + g", d, ncomp=2)',
    "manova": 'manova("cbind(y, x) ~ g", d)',
}


def new_rows():
    """Training rows in another order, so that nothing learned again would go unnoticed."""
    return frame().query("g != 'c' and size != 'XL' and w < 4 or index % 9 == 0")[::-2]


def answers(fit):
    new = new_rows()
    if "subset" in fit.call:
        new = new.query("g != 'c' and size != 'XL' and w < 4")
    if "Error" in fit.call:
        predictions = fit.tidy()["sumsq"]
    elif fit.call.startswith("glmnet"):
        predictions = fit.predict(new, fit.lambda_[-1])
    elif (
        hasattr(fit, "fits")
        or fit.call.startswith(("cv_", "reg", "pr", "pcr", "pls"))
        or "mer(" in fit.call
    ):
        predictions = fit.predict(new)
    elif fit.call.startswith(("lm", "glm", "aov")):
        predictions = fit.predict(new, se_fit=True)
    elif fit.call.startswith("knn") and "regression" in str(fit):
        predictions = fit.predict(new)
    else:
        predictions = fit.predict_proba(new)
    return {"printed": str(fit.summary()), "predictions": np.asarray(predictions).tolist()}


def write(folder):
    folder.mkdir(exist_ok=True)
    path = folder / "answers.json"
    known = json.loads(path.read_text("utf-8")) if path.exists() else {}
    for name in [name for name in MODELS if not (folder / f"{name}.json").exists()]:
        try:
            fit = eval(
                MODELS[name],
                {name: getattr(sl, name) for name in sl.__all__} | globals() | {"d": frame()},
            )
        except sl.ModelError as refusal:
            print(name, "is refused:", refusal)
            continue
        fit.save(folder / f"{name}.json")
        known[name] = answers(fit)
    lines = (f"{json.dumps(name)}: {json.dumps(answer)}" for name, answer in known.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


if __name__ == "__main__":
    warnings.simplefilter("ignore", sl.ModelWarning)
    write(HERE / f"v{VERSION}")
