"""The Python peers, each at its fastest setting that reaches the same answer.

An entry takes the frame, does any set-up, and returns the function to time. That returns the
numbers on which all must agree. A peer that needs Polars gets it without charge.
"""

import numpy as np

from .frames import predictors


def statsmodels(formula, family, term="x1"):
    def entry(d):
        import statsmodels.api as sm
        import statsmodels.formula.api as smf

        def run():
            if family == "gaussian":
                fit = smf.ols(formula, d).fit()
            elif family == "binomial":
                fit = smf.logit(formula, d).fit(disp=0)
            else:
                fit = smf.glm(formula, d, family=sm.families.Poisson()).fit()
            return fit.params[term], fit.bse[term]

        return run

    return entry


def rustystats(response, family, crossed=()):
    def entry(d):
        import polars as pl
        import rustystats as rs

        frame = pl.from_pandas(d)
        terms = {n: {"type": "linear" if n[0] == "x" else "categorical"} for n in predictors(d)}
        extra = [{**{n: terms[n] for n in crossed}, "include_main": False}] if crossed else None

        def run():
            fit = rs.glm_dict(response, terms, frame, extra, family=family).fit()
            place = fit.feature_names.index("x1")
            return fit.params[place], fit.bse()[place]

        return run

    return entry


def glum(response, family, formula=None):
    def entry(d):
        from glum import GeneralizedLinearRegressor

        def run():
            options = {"formula": formula.partition("~")[2]} if formula else {}
            model = GeneralizedLinearRegressor(
                family=family, alpha=0, drop_first=True, robust=False, gradient_tol=1e-6, **options
            )
            model.fit(d[predictors(d)], d[response], store_covariance_matrix=True)
            place = list(model.feature_names_).index("x1")
            return model.coef_[place], np.sqrt(model.covariance_matrix_[place + 1, place + 1])

        return run

    return entry


def sklearn(module, name, response, answer, train=slice(None), test=None, **options):
    """`answer` gets the fitted model and the rows to predict."""

    def entry(d):
        model = getattr(__import__(f"sklearn.{module}", fromlist=[name]), name)
        names, fitted_on = predictors(d), d[train]
        new = d if test is None else d[test]
        y = fitted_on[response].cat.codes if response == "c" else fitted_on[response]
        return lambda: answer(model(**options).fit(fitted_on[names], y), new[names])

    return entry


def sklearn_choice_of_k(rows, most):
    """One search, then every k from its result: far faster than a grid search."""

    def entry(d):
        from sklearn.neighbors import NearestNeighbors

        def run():
            part = d[:rows]
            search = NearestNeighbors(n_neighbors=most, n_jobs=-1).fit(part[predictors(d)])
            y, nearest = part.y.to_numpy(), search.kneighbors(return_distance=False)
            means = np.cumsum(y[nearest], axis=1) / np.arange(1, most + 1)
            return [np.mean((means - y[:, None]) ** 2, axis=0).min()]

        return run

    return entry


def statsmodels_prediction(formula, rows):
    def entry(d):
        import statsmodels.formula.api as smf

        fit, new = smf.ols(formula, d).fit(), d[:rows]
        return lambda: [fit.predict(new).iloc[0]]

    return entry


def pymmeans(formula, factors):
    def entry(d):
        import pymmeans as pm
        import statsmodels.formula.api as smf

        fit = smf.ols(formula, d).fit()
        fit.model.data.design_info = fit.model.data.model_spec  # its name before statsmodels 0.15
        return lambda: sorted(pm.pairs(pm.emmeans(fit, factors), max_contrasts=None).frame["SE"])

    return entry


def marginaleffects(formula):
    def entry(d):
        import marginaleffects as me
        import statsmodels.formula.api as smf

        fit = smf.logit(formula, d.astype({"b": int})).fit(disp=0)
        return lambda: me.avg_slopes(fit).sort("term", "contrast")["std_error"]

    return entry


def sklearn_lasso(is_tuned):
    def entry(d):
        from sklearn.linear_model import LassoCV, lasso_path

        x, y = np.asfortranarray(d[predictors(d)]), d.y.to_numpy()

        def run():
            z, centred, ratio = (
                (x - x.mean(axis=0)) / x.std(axis=0),
                y - y.mean(),
                0.01 if len(x) < x.shape[1] else 1e-4,
            )
            if is_tuned:
                LassoCV(eps=ratio, cv=10, n_jobs=-1).fit(z, y)
            slopes = lasso_path(z, centred, eps=ratio)[1][:, 9]
            return [1 - np.var(centred - z @ slopes) / y.var()]

        return run

    return entry


def adelie(response, family):
    def entry(d):
        import adelie as ad

        x, y = np.asfortranarray(d[predictors(d)]), d[response].to_numpy(copy=True)

        def run():
            z, ratio = (
                np.asfortranarray((x - x.mean(axis=0)) / x.std(axis=0)),
                0.01 if len(x) < x.shape[1] else 1e-4,
            )
            return [
                ad.grpnet(z, getattr(ad.glm, family)(y), min_ratio=ratio, progress_bar=False).devs[
                    9
                ]
            ]

        return run

    return entry


def mixedlm(formula, is_binomial):
    def entry(d):
        import mixedlm as ml

        def run():
            fit = (
                ml.glmer(formula, d, ml.families.Binomial()) if is_binomial else ml.lmer(formula, d)
            )
            return [fit.beta[1], np.sqrt(fit.vcov()[1, 1])][: 2 - is_binomial]

        return run

    return entry


def mixedlm_rs(fixed, random):
    def entry(d):
        from mixedlm_rs import mixedlm as model

        def run():
            fit = model(fixed, d, groups=d.f1, re_formula=random).fit()
            return fit.params[1], fit.bse[1]

        return run

    return entry


def lme_python(formula, is_binomial):
    def entry(d):
        import lme_python as lme
        import polars as pl

        frame = pl.from_pandas(d.astype(dict.fromkeys(d.select_dtypes("category"), str)))

        def run():
            fit = lme.glmer(formula, frame, "binomial") if is_binomial else lme.lmer(formula, frame)
            return [fit.coefficients[1]]

        return run

    return entry
