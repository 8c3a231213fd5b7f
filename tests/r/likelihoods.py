"""`glm_nb`, `polr`, counts in `multinom`, and the families `negative_binomial` and `quasi`."""

from .arguments import RAO, RATIOS, ROBUST
from .cases import FULL_RANK, PROFILE, REGRESSION, Case, _glm, about

COUNTS = "I(count * k) ~ x + z + g"
NEGATIVE_BINOMIAL = [
    ("coef(summary(m))", "m.summary().coefficients", "rc", 1e-5),
    ("c(m$theta, m$SE.theta)", "[m.theta, m.se_theta]", "", 1e-4),
    (
        "c(logLik(m), AIC(m), BIC(m), deviance(m), m$null.deviance)",
        "[log_lik(m), aic(m), bic(m), deviance(m), m.null_deviance]",
        "",
        1e-6,
    ),
]
WHOLE_NEGATIVE_BINOMIAL = [
    ("text(summary(m), '^Coeff')[1:13] |> structure(class = 'printout')", "m.summary()"),
    ("text(summary(m), 'Theta')", "m.summary()"),
    ("text(m, '^Coeff', width = 80)", "m"),
    ("text(anova(m))", "anova(m)"),
    ("text(drop1(m, test = 'Chisq'))", "drop1(m, test='Chisq')"),
    ("drop1(m, test = 'Rao')", "drop1(m, test='Rao').table", "rc", 1e-5),
    ("text(anova(m, update(m, ~ x + g)))", "anova(m, update(m, '~ x + g'))"),
    (
        "cbind(hatvalues(m), cooks.distance(m), residuals(m))",
        "np.transpose([hatvalues(m), cooks_distance(m), residuals(m)])",
        "",
        1e-5,
    ),
    ("vcovHC(m)", "vcov_hc(m)", "rc", 1e-5),
    ("vcovCL(m, ~ firm)", "vcov_cl(m, 'firm')", "rc", 1e-5),
    (
        "step(m, ~ . + w + h + k, trace = 0)$anova[5:6]",
        "step(m, '~ . + w + h + k').steps.iloc[:, 4:]",
        "c",
        1e-6,
    ),
    ("text(lrtest(glm(formula(m), poisson, d), m))", "lrtest(glm(m.formula, d, poisson), m)"),
    ("confint(m)", "confint(m)", "rc", 2e-3),
]
ORDINAL = [
    ("c(coef(m), m$zeta)", "pd.concat([coef(m), m.zeta])", "r", 2e-4),
    ("vcov(m)", "vcov(m)", "rc", 2e-3),
    (
        "c(deviance(m), AIC(m), BIC(m), nobs(m), df.residual(m))",
        "[deviance(m), aic(m), bic(m), nobs(m), df_residual(m)]",
    ),
    ("predict(m, new, 'probs')", "predict(m, new, 'probs')", "c", 1e-4),
]
WHOLE_ORDINAL = [
    ("predict(m)", "predict(m)"),
    ("text(summary(m), '^Coeff')", "m.summary()"),
    ("coeftest(m)[, ]", "coeftest(m).table", "rc", 1e-4),
    ("text(drop1(m, test = 'Chisq'))", "drop1(m, test='Chisq')"),
    ("text(anova(update(m, ~ . - k), m))", "anova(update(m, '~ . - k'), m)"),
    ("Anova(m)", "anova(m, type=2).table", "rc", 1e-5),
    ("sandwich(m)", "vcov_hc(m, 'HC0')", "rc", 1e-3),
    ("vcovCL(m, ~ firm)", "vcov_cl(m, 'firm')", "rc", 1e-3),
    ("confint(m)", "confint(m)", "rc", 1e-3),
    ("linearHypothesis(m, 'gb = gc')", "linear_hypothesis(m, 'gb = gc').table", "c", 1e-4),
    ("waldtest(m, . ~ . - g)", "waldtest(m, '. ~ . - g').table", "c", 1e-4),
    ("coef(step(m, ~ . + k + flag, trace = 0))", "coef(step(m, '~ . + k + flag'))", "r", 1e-4),
    *RATIOS,
]
GRADED = "cut(y + z, c(0, 4, 5, 6, 12)) ~ x + k + g"


def _nb(formula, *groups, link="log", **arguments):
    r = "".join(f", {name} = {value}" for name, value in arguments.items())
    return about(
        f"glm.nb({formula}, d, link = {link}, control = tight{r})",
        f"glm_nb({formula!r}, d, {link!r}, **{arguments})",
        *groups,
    )


def _polr(formula, method, *groups, **arguments):
    r = "".join(f", {name} = {value}" for name, value in arguments.items())
    return about(
        f"exact_polr({formula}, d, method = {method!r}{r})",
        f"polr({formula!r}, d, {method!r}, **{arguments})",
        *groups,
    )


CASES = [
    *_nb(COUNTS, NEGATIVE_BINOMIAL, WHOLE_NEGATIVE_BINOMIAL),
    *_nb(f"{COUNTS} + offset(log(w))", NEGATIVE_BINOMIAL, weights="trials"),
    *_nb("I(count * k) ~ x", NEGATIVE_BINOMIAL, link="sqrt"),
    *_glm(
        COUNTS, "negative.binomial(1.3)", REGRESSION[:7], FULL_RANK[:4], PROFILE, RAO, ROBUST[:2]
    ),
    *_glm(COUNTS, "quasi('log', 'mu^2')", REGRESSION[:3]),
    *_glm("count ~ x + z", "quasi(link = 'sqrt', variance = 'mu')", REGRESSION),
    *_glm("y ~ x + z", "quasi(variance = 'mu^3', link = 'log')", REGRESSION),
    *_glm("wins/trials ~ x + z", "quasi('probit', 'mu(1-mu)')", REGRESSION),
    *_glm("y ~ x + z", "quasi()", REGRESSION),
    *_polr(GRADED, "logistic", ORDINAL, WHOLE_ORDINAL),
    *(case for method in ("probit", "cloglog") for case in _polr(GRADED, method, ORDINAL)),
    *_polr("size ~ x + z", "loglog", ORDINAL),
    *_polr("size ~ x + h", "logistic", ORDINAL, weights="w"),
    *_polr("size ~ x + offset(z/4)", "probit", ORDINAL[:3]),
    *about(
        "AER::tobit(pmax(y - 4.5, 0) ~ x + z + g, data = d, control = survival::survreg.control(rel.tolerance = 1e-13))",
        "tobit('pmax(y - 4.5, 0) ~ x + z + g', d)",
        [
            ("summary(m)$coefficients[, ]", "m.summary().coefficients", "rc", 1e-4),
            ("c(logLik(m), AIC(m))", "[log_lik(m), aic(m)]"),
            ("vcovCL(m, d$firm)", "vcov_cl(m, 'firm')", "rc", 1e-4),
        ],
    ),
    # MASS cuts the tails of this one at 100, so the oracle is a plain optimiser.
    Case(
        "optim(c(0, -1, 0, 1), function(b) -sum(log(diff(t(sapply(c(-Inf, b[-1], Inf), function(cut) pcauchy(cut - b[1] * d$z))))[cbind(as.integer(d$size), 1:90)])),"
        " method = 'BFGS', control = list(reltol = 1e-15, ndeps = rep(1e-5, 4)))$par",
        "polr('size ~ z', d, 'cauchit').tidy().estimate",
        tolerance=1e-4,
    ),
    *about(
        "multinom(cbind(wins, count, k) ~ x + h, d, weights = w, reltol = 1e-15, maxit = 1e4, trace = FALSE, Hess = TRUE)",
        "multinom('cbind(wins, count, k) ~ x + h', d, weights='w')",
        [
            ("coef(m)", "coef(m)", "rc", 1e-4),
            ("vcov(m)", "vcov(m)", "rc", 1e-4),
            ("c(deviance(m), AIC(m), BIC(m))", "[deviance(m), aic(m), bic(m)]"),
            ("residuals(m)", "residuals(m)", "c", 1e-4),
        ],
    ),
]
CASES += about(
    "glm(Advertising ~ US + Population, quasi('log', 'mu^2'), Carseats, control = tight)",
    "glm('Advertising ~ US + Population', Carseats, quasi('log', 'mu^2'), epsilon=1e-13, maxit=200)",
    [
        ("coef(m)", "coef(m)", "r", 1e-5),
        ("c(deviance(m), m$null.deviance)", "[deviance(m), m.null_deviance]", "", 1e-5),
        ("residuals(m)", "residuals(m)", "", 1e-5),
    ],
)
