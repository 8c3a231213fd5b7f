"""Penalised fits, subsets and components. R's side is run to convergence."""

from .cases import about

TERMS = "x + z + g + h + poly(k, 2)"
V = "np.sin(np.outer(np.arange(1, 91), np.arange(1, 201)) + np.arange(1, 201) ** 2) + d.z.to_numpy()[:, None]"
RESPONSES = {"gaussian": "y", "binomial": "ok", "poisson": "count", "multinomial": "size"}
PATH = [
    (
        "cbind(m$lambda, m$dev.ratio + 1, m$nulldev)",
        "np.transpose([m.lambda_, m.dev_ratio + 1, m.null_deviance + 0 * m.lambda_])",
        "",
        1e-6,
    ),
    ("m$df[-1]", "m.df[1:]"),
    ("dense(coef(m, s = m$lambda[3] * 0.97))", "coef(m, s=m.lambda_[2] * 0.97)", "r", 1e-4),
    ("dense(coef(m, s = min(m$lambda)))", "coef(m, s=m.lambda_[-1])", "r", 1e-4),
]
TUNED = [
    ("cbind(m$cvm, m$cvsd)", "np.transpose([m.cvm, m.cvsd])", "", 1e-4),
    ("c(m$lambda.min, m$lambda.1se)", "[m.lambda_min, m.lambda_1se]"),
    ("text(m, 'Measure:')", "m"),
]


def path(family, r="", python=None, probes=PATH, fitter="glmnet"):
    y, seed = RESPONSES[family], ", seed=1" * (fitter != "glmnet" and "foldid" not in r)
    return about(
        f"{{set.seed(1); {fitter.replace('_', '.')}(X, d${y}, family='{family}'{r})}}",
        f"{fitter}('{y} ~ {TERMS}', d, family='{family}'{r if python is None else python}{seed})",
        probes,
    )


def tuned(family, r="", python=None):
    return path(family, r, python, TUNED, "cv_glmnet")


def wide(family, alpha):
    y = RESPONSES[family]
    return about(
        f"glmnet(V, d${y}, '{family}', alpha={alpha}, nlambda=30)",
        f"glmnet({V}, d['{y}'], '{family}', alpha={alpha}, nlambda=30)",
        PATH,
    )


SUBSETS = [
    ("summary(m)$which * 1", "m.summary().which", "c"),
    (
        "with(summary(m), cbind(rss, rsq, adjr2, cp, bic))",
        "np.transpose([m.summary()[k] for k in ('rss', 'rsq', 'adjr2', 'cp', 'bic')])",
    ),
    ("text(summary(m), 'Variables', 80)", "m.summary()"),
]
COMPONENTS = [
    ("coef(m, 2, intercept = TRUE)[, 1, 1]", "coef(m, 2, intercept=True)", "r"),
    ("predict(m, new)[, 1, ]", "predict(m, new)", "c"),
    ("explvar(m)", "m.explvar", "r"),
    ("t(RMSEP(m)$val[, 1, ])", "m.rmsep", "c"),
    (
        "{options(width = 80); s <- capture.output(summary(m)); options(width = 200); structure(s, class = 'printout')}",
        "m.summary()",
    ),
]

CASES = [
    *(
        case
        for family in RESPONSES
        for alpha in (0, 0.4)
        for case in path(family, f", alpha={alpha}")
    ),
    *(
        case
        for family in ("gaussian", "binomial", "poisson")
        for case in [
            *path(
                family,
                probes=[
                    *PATH,
                    ("text(m, 'Df')", "m"),
                    (
                        "predict(m, X, m$lambda[c(4, 9)], 'response')",
                        "predict(m, d, m.lambda_[[3, 8]], 'response')",
                        "",
                        1e-6,
                    ),
                ],
            ),
            *path(
                family,
                ", alpha=0.5, weights=d$w, offset=d$z/5",
                ", alpha=0.5, weights='w', offset='z/5'",
            ),
            *path(
                family,
                ", alpha=0.5, standardize=FALSE, nlambda=40, lambda.min.ratio=0.01",
                ", alpha=0.5, standardize=False, nlambda=40, lambda_min_ratio=0.01",
            ),
            *path(
                family,
                ", alpha=0.7, penalty.factor=c(0, 2, 1, 1, Inf, 1, 1)",
                ", alpha=0.7, penalty_factor={'x': 0, 'z': 2, 'h': np.inf}",
            ),
            *tuned(family),
            *tuned(
                family,
                ", type.measure='mae', weights=d$w, offset=d$z/5",
                ", type_measure='mae', weights='w', offset='z/5'",
            ),
            *wide(family, 1),
            *wide(family, 0),
            *about(
                f"glmnet(X[, 1:2], d${RESPONSES[family]}, '{family}', alpha=0.5, intercept=FALSE)",
                f"glmnet(d[['x', 'z']], d['{RESPONSES[family]}'], '{family}', alpha=0.5, intercept=False)",
                PATH[:1],
            ),
        ]
    ),
    *wide("multinomial", 0.5),
    *wide("multinomial", 0),
    *path(
        "gaussian",
        ", lambda=c(0.01, 1, 0.1, 0)",
        ", lambda_=[0.01, 1, 0.1, 0]",
        [("dense(coef(m))", "coef(m)", "rc", 1e-6), ("text(m, 'Df')", "m")],
    ),
    *tuned("gaussian", ", alpha=0"),
    *tuned("gaussian", ", nfolds=90"),
    *tuned("gaussian", ", foldid=d$w", ", foldid='w'"),
    *tuned(
        "gaussian", ", lambda=2^(0:-9), weights=d$k", ", lambda_=2.0 ** -np.arange(10), weights='k'"
    ),
    *(
        case
        for measure in ("class", "mse", "auc")
        for case in tuned(
            "binomial",
            f", nfolds=4, type.measure='{measure}'",
            f", nfolds=4, type_measure='{measure}'",
        )
    ),
    *tuned("multinomial", ", alpha=0.5"),
    *about(
        "{set.seed(1); cv.glmnet(V, d$y, nlambda=30)}",
        f"cv_glmnet({V}, d.y, nlambda=30, seed=1)",
        TUNED,
    ),
    *(
        case
        for r, python in [
            ("", ""),
            (", method='forward'",) * 2,
            (", method='backward', nvmax=5",) * 2,
            (", weights=d$w", ", weights='w'"),
            (", force.in=1:2", ", force_in=['x', 'z']"),
        ]
        for case in about(
            f"regsubsets(y ~ x + z + g + size + k * flag + count, d{r})",
            f"regsubsets('y ~ x + z + g + size + k * flag + count', d{python})",
            SUBSETS,
        )
    ),
    *about(
        "regsubsets(V[, 1:25], d$y, nvmax=25)",
        f"regsubsets(({V})[:, :25], d.y, nvmax=25)",
        [("summary(m)$rss", "m.summary().rss"), ("coef(m, 7)", "coef(m, 7)")],
    ),
    *(
        case
        for fitter in ("pcr", "plsr")
        for r, python in [
            ("scale=TRUE, validation='CV'", "scale=True, validation='CV', seed=1"),
            ("validation='LOO', ncomp=4",) * 2,
        ]
        for case in about(
            f"{{set.seed(1); {fitter}(y ~ x + z + g + log(k) + firm, data=d, {r})}}",
            f"{fitter}('y ~ x + z + g + log(k) + firm', d, {python})",
            COMPONENTS,
        )
    ),
    *about(
        "{set.seed(1); plsr(d$y ~ V, 5, validation='CV', segments=4)}",
        f"plsr({V}, d.y, ncomp=5, validation='CV', segments=4, seed=1)",
        COMPONENTS[2:4],
    ),
    *(
        case
        for r, python in [
            ("", ""),
            (", scale.=TRUE", ", scale=True"),
            (", center=FALSE, scale.=TRUE", ", center=False, scale=True"),
            (", center=FALSE", ", center=False"),
        ]
        for case in about(
            f"prcomp(~ x + y + log(k) + gap, d{r})",
            f"prcomp('~ x + y + log(k) + gap', d{python})",
            [
                ("signed(m$rotation)", "m.rotation", "rc"),
                ("abs(m$x)", "m.x.abs()", "rc"),
                ("text(summary(m))", "m.summary()"),
                ("c(m$center, m$scale)", "np.append(m.center, m.scale)"),
                ("{m$rotation <- signed(m$rotation); text(m)}", "m"),
            ],
        )
    ),
    *about(
        "prcomp(V, rank.=3)",
        f"prcomp({V}, rank=3)",
        [("m$sdev[1:80]", "m.sdev[:80]"), ("signed(m$rotation)", "m.rotation", "c")],
    ),
]
