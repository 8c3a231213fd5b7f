"""Mixed models, against lme4, lmerTest and emmeans."""

from .cases import about

ESTIMATES = [
    ("c(logLik(m), AIC(m), BIC(m))", "[log_lik(m), aic(m), bic(m)]", "", 1e-7),
    ("variances(m)", "var_corr(m).table.sdcor", "", 1e-4),
    ("coef(summary(m))[, 1:2]", "m.summary().coefficients.iloc[:, :2]", "rc", 3e-4),
    ("ranef(m)[[1]]", "next(iter(ranef(m).values()))", "rc", 1e-4),
    ("coef(m)[[1]]", "next(iter(coef(m).values()))", "rc", 1e-4),
    ("as.data.frame(ranef(m))$condsd", "ranef(m).tidy().condsd", "", 1e-4),
    (
        "cbind(fitted(m), resid(m), resid(m, 'pearson'))",
        "np.transpose([fitted(m), resid(m), resid(m, 'pearson')])",
        "",
        1e-4,
    ),
    (
        "cbind(predict(m, new), predict(m, new, re.form = NA))",
        "np.transpose([predict(m, new), predict(m, new, re_form='NA')])",
        "",
        1e-4,
    ),
]
TESTS = [
    ("coef(summary(m))[, 3:4]", "m.summary().coefficients.iloc[:, 2:4]", "rc", 1e-4),
    *(
        (f"anova(m, type = {kind})[1:5]", f"anova(m, type={kind}).table.iloc[:, :5]", "rc", 1e-4)
        for kind in (1, 2, 3)
    ),
    ("drop1(m)[1:5]", "drop1(m).table.iloc[:, :5]", "rc", 1e-4),
    ("Anova(m)[1:2]", "anova(m, type=2, test='Chisq').table.iloc[:, :2]", "rc", 1e-4),
]
PRINTED = [
    ("text(m, '^Random', 80)", "m"),
    ("text(summary(m), 'criterion|AIC', 80)", "m.summary()"),
    ("text(VarCorr(m))", "var_corr(m)"),
]
PROFILE = [
    ("confint(m, quiet = TRUE, devtol = 1e-6, delta.cutoff = 1/30)", "confint(m)", "r", 1e-3)
]
MEANS = [
    ("summary(emmeans(m, ~ g))[2:6]", "emmeans(m, '~ g').table.iloc[:, 1:6]", "", 3e-4),
    (
        "summary(pairs(emmeans(m, ~ g)))[2:5]",
        "emmeans(m, '~ g').pairs().table.iloc[:, 1:5]",
        "",
        3e-4,
    ),
]


def linear(formula, probes, r="", python=None):
    return about(
        f"lmer({formula}, grouped, control = fine{r})",
        f"lmer('{formula}', grouped{r if python is None else python})",
        probes,
    )


def general(formula, family, probes, r="", python=None):
    return about(
        f"glmer({formula}, grouped, {family}, control = finer{r})",
        f"glmer('{formula}', grouped, {family}{r if python is None else python})",
        probes,
    )


COUNTS = "cbind(wins, trials - wins)"
CASES = [
    *linear("y ~ x + g + (1 | firm)", ESTIMATES + TESTS + PRINTED + PROFILE + MEANS),
    *linear("y ~ x + z + (x | firm)", ESTIMATES + TESTS + PRINTED),
    *linear(
        "y ~ x + z + (x | firm)", ESTIMATES + TESTS + PRINTED, ", REML = FALSE", ", reml=False"
    ),
    *linear("y ~ x * g + (x || firm)", ESTIMATES + TESTS + PRINTED),
    *linear("y ~ g * h + poly(x, 2) + (1 | firm) + (1 | k)", ESTIMATES + TESTS + MEANS),
    *linear("y ~ size * x + (x | firm) + (1 | k)", ESTIMATES + TESTS),
    *linear("y ~ x + gap + (1 | firm/flag)", ESTIMATES + TESTS),
    *linear("y ~ x + (0 + h | firm)", ESTIMATES + TESTS),
    *linear("y ~ 0 + g + g:x + (1 | firm:h)", ESTIMATES + TESTS),
    *linear(
        "y ~ x + offset(z) + (1 | firm)",
        ESTIMATES + TESTS + PRINTED,
        ", weights = w",
        ", weights='w'",
    ),
    *linear("y ~ g * h + x + (1 | firm)", TESTS, ", weights = w", ", weights='w'"),
    *linear(
        "y ~ x + g + (x | firm)",
        [
            (
                "anova(m, update(m, . ~ . - g), update(m, . ~ x + (1 | firm)))[1:7]",
                "anova(m, update(m, '. ~ . - g'), update(m, '. ~ x + (1 | firm)')).table.iloc[:, :7]",
                "c",
                1e-6,
            ),
            (
                "anova(m, lm(y ~ x, grouped))[1:7]",
                "anova(m, lm('y ~ x', grouped)).table.iloc[:, :7]",
                "c",
                1e-6,
            ),
            (
                "drop1(as(update(m, REML = FALSE), 'lmerMod'), test = 'Chisq')",
                "drop1(m, test='Chisq').table",
                "rc",
                1e-5,
            ),
            (
                "fixef(update(m, . ~ . - (x | firm) + (1 | k)))",
                "fixef(update(m, '. ~ . - (x | firm) + (1 | k)'))",
                "r",
                1e-5,
            ),
            ("confint(m, 'beta_', 0.9, 'Wald')", "confint(m, 'beta_', 0.9, 'Wald')", "rc", 1e-5),
        ],
    ),
    *general("ok ~ z + g + (1 | firm)", "binomial", ESTIMATES + PROFILE),
    *general("ok ~ z + (1 | firm)", "binomial", ESTIMATES, ", nAGQ = 15", ", n_agq=15"),
    *general(f"{COUNTS} ~ x + (x | firm)", "binomial", ESTIMATES + PRINTED),
    *general(f"{COUNTS} ~ x + (1 | firm)", "binomial('probit')", ESTIMATES),
    *general(
        "I(wins / trials) ~ x + (1 | firm)",
        "binomial('cloglog')",
        ESTIMATES,
        ", weights = trials",
        ", weights='trials'",
    ),
    *general(
        "count ~ x + offset(log(w) / 9) + (1 | firm)",
        "poisson",
        ESTIMATES[1:],
        ", nAGQ = 7",
        ", n_agq=7",
    ),
    *general(
        "count ~ x + g + (1 | firm) + (1 | k)",
        "poisson",
        [
            *ESTIMATES,
            *PRINTED,
            *MEANS,
            ("drop1(m, test = 'Chisq')", "drop1(m, test='Chisq').table", "rc", 1e-5),
            ("Anova(m, type = 2)[1:2]", "anova(m, type=2).table.iloc[:, :2]", "rc", 1e-3),
            (
                "predict(m, new, re.form = NA, type = 'response') * sqrt(diag(model.matrix(~ x + g, new) %*% vcov(m) %*% t(model.matrix(~ x + g, new))))",
                "predict(m, new, re_form='NA', type='response', se_fit=True).se_fit",
                "",
                3e-4,
            ),
            ("cbind(predict(m), resid(m))", "augment(m)[['fitted', 'resid']]", "", 1e-4),
            ("deviance(m)", "[deviance(m)]", "", 1e-5),
        ],
    ),
]
CASES += about(
    "lmer(y ~ h * x + g + (1 | firm), grouped, control = fine, contrasts = list(g = contr.sum, h = contr.sum))",
    "lmer('y ~ h * x + g + (1 | firm)', grouped)",
    [
        ("Anova(m, type = 3)[1:2]", "Anova(m, type=3).table.iloc[:, :2]", "rc", 1e-5),
        ("with(Anova(m), Chisq / Df)", "Anova(m, test='F')['F']", "", 1e-5),
        ("joint_tests(m)$F.ratio", "joint_tests(m)['F.ratio'].round(3)", "", 1e-5),
        (
            "subset(joint_tests(m), df1 == 1)$df2",
            "joint_tests(m).table.query('df1 == 1').df2",
            "",
            1e-3,
        ),
    ],
)
