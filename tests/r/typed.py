"""R code as it is typed: lookups, components, the analysis of variance, and the classical tests."""

import re

from .cases import Case, about

ENV = "env={'d': d, 'X': d[['x', 'z']], 'M': d[['x', 'z', 'k']].to_numpy(), 'y': d.y, 'm': lm('y ~ k', d)}"
WORKSPACE = "X <- as.matrix(d[c('x', 'z')]); M <- unname(as.matrix(d[c('x', 'z', 'k')])); y <- d$y; m <- lm(y ~ k, d)"
LOOKUPS = """
d$y ~ d$x * d$g + log(d[, 'k']); d[, 11] ~ d[['size']] + d[[2]]; y ~ X; y ~ M[, 2] + M[, -2]
y ~ as.matrix(d[, 1:2]); y ~ as.matrix(d[c('k', 'w')]); y[-1] ~ y[-90]; diff(y) ~ diff(d$x)
diff(y, 2) ~ diff(d$x, differences = 2); y[d$k > 3] ~ d$g[d$k > 3]; y[1:40] ~ M[1:40, 1]
d[d$w < 4, ]$y ~ d[d$w < 4, 'h']; resid(m)^2 ~ fitted(m); m$residuals ~ I(predict(m)^2) + d$gap
y ~ seq_along(y) + I((1:nrow(d))^2); y ~ I(d$k * coef(m)[2]) + offset(d$z * coef(m)['k'])
y ~ poly(d$x, 3)[, 2]; rstudent(m) ~ hatvalues(m); y ~ cbind(X, d$k)[, 3]
""".strip()
ON_DATA = """
y ~ C(size, , 1) + C(g, contr.helmert, 1); y ~ C(factor(w), poly, 2) * x; y ~ unclass(size) + unclass(g)
terms(y ~ g * x + z, keep.order = TRUE); y ~ C(g, contr.Sum) + C(h, contr.Treatment) + C(size, contr.Helmert)
diff(y) ~ diff(x); y[-1] ~ x[-1] + y[-90]; y ~ cut(day, 'month'); y ~ cut(day, '2 weeks'); y ~ cut(time, 'week')
y ~ rev(x) + cumsum(z) + rank(k); y ~ rowSums(cbind(x, z)) + rowMeans(cbind(k, w)) + as.vector(size)
y ~ cut(end + 40 * k, 'quarter'); y ~ cut(end + 90 * k, 'year')
""".strip()
CASES = [
    *(
        Case(f"{WORKSPACE}; coef(lm({formula}))", f"coef(lm({formula!r}, {ENV}))", "r")
        for formula in re.split("; |\n", LOOKUPS)
    ),
    *(
        Case(f"coef(lm({formula}, dated))", f"coef(lm({formula!r}, dated))", "r")
        for formula in re.split("; |\n", ON_DATA)
    ),
    Case(
        "coef(lm(d$y ~ ., d[c('y', 'x')]))", "coef(lm('d$y ~ .', d[['y', 'x']], env={'d': d}))", "r"
    ),
    Case(
        "coef(lm(d$y ~ d$x, weights = d$w, subset = d$k > 2))",
        "coef(lm('d$y ~ d$x', weights='d$w', subset='d$k > 2', env={'d': d}))",
        "r",
    ),
    Case(
        "old <- options(contrasts = c('contr.sum', 'contr.helmert')); b <- coef(lm(y ~ g * flag + size + C(h, treatment), d)); options(old); b",
        "coef(lm('y ~ g', d, contrasts=('contr.sum', 'contr.helmert')).update('~ g * flag + size + C(h, treatment)'))",
        "r",
    ),
    Case(
        "predict(qda(d[c('x', 'y')], d$g), new[c('x', 'y')])$posterior",
        "qda(d[['x', 'y']], d.g).predict(new).posterior",
        "c",
    ),
    Case(
        "predict(lda(cbind(d$x, d$y), d$g), cbind(new$x, new$y))$posterior",
        "lda(d[['x', 'y']].to_numpy(), d.g).predict(new[['x', 'y']].to_numpy()).posterior",
        "c",
    ),
    Case(
        "coef(glm(ok ~ x, binomial, d, control = list(maxit = 1)))",
        "coef(glm('ok ~ x', d, control={'maxit': 1}))",
        "r",
    ),
]


def components(owner, names):
    return [
        (f"{owner}${name}", f"np.atleast_1d({owner}[{name!r}]).astype(float)", "", 1e-6)
        for name in names.split()
    ]


CASES += [
    *about(
        "lm(y ~ gap + g + I(2 * gap), d, weights = w, offset = z, na.action = na.exclude, y = TRUE)",
        "lm('y ~ gap + g + I(2 * gap)', d, weights='w', offset='z', na_action='exclude')",
        components(
            "m",
            "coefficients coef residuals fitted.values fitted rank df.residual weights offset assign y",
        ),
        components(
            "summary(m)",
            "coefficients sigma r.squared adj.r.squared fstatistic df cov.unscaled residuals aliased",
        ),
        [
            (
                "m$model[c(1, 2, 4:6)]",
                "m['model'].drop(columns='g')[['y', 'gap', 'I(2 * gap)', '(weights)', '(offset)']]",
                "rc",
            ),
            ("m$xlevels$g", "m['xlevels']['g']"),
            ("names(m$na.action)", "m['na.action']"),
        ],
    ),
    *about(
        "glm(cbind(wins, trials - wins) ~ x + g, quasibinomial('probit'), d, weights = w)",
        "glm('cbind(wins, trials - wins) ~ x + g', d, quasibinomial('probit'), weights='w')",
        components(
            "m",
            "residuals fitted.values linear.predictors weights prior.weights y deviance null.deviance df.null iter converged boundary",
        ),
        components("summary(m)", "dispersion cov.scaled cov.unscaled deviance.resid df.residual"),
    ),
    Case("text(manova(cbind(y, x) ~ g + gap, d), 'Terms')", "manova('cbind(y, x) ~ g + gap', d)"),
    Case(
        "summary(multinom(g ~ x, d, trace = FALSE, reltol = 1e-15))$coefficients",
        "multinom('g ~ x', d).summary()['coefficients']",
        "rc",
        1e-4,
    ),
    *about("lda(g ~ x + y, d)", "lda('g ~ x + y', d)", components("m", "prior counts means svd N")),
]

AOV = [("text(summary(m))", "summary(m)"), ("text(m, 'Terms')", "m")]
BALANCED = (
    "transform(d[1:72, ], a = gl(3, 24), b = gl(2, 12, 72), c = gl(4, 1, 72), id = gl(18, 4))"
)
BALANCED_HERE = (
    "d[:72].assign(**{k: (np.arange(72) // each % n + 1).astype(str) for k, n, each in "
    "[('a', 3, 24), ('b', 2, 12), ('c', 4, 1), ('id', 18, 4)]})"
)


def tukey(term, r="", python=""):
    return f"TukeyHSD(m{r})[[{term!r}]] + 1", f"tukey_hsd(m{python})[{term!r}] + 1", "rc", 1e-4


CASES += [
    *about("aov(y ~ g * h + gap, d)", "aov('y ~ g * h + gap', d)", AOV),
    *about("aov(y ~ g * h, d)", "aov('y ~ g * h', d)", [tukey("h"), tukey("g:h")]),
    Case("coef(lm(y ~ x, d, subset = -(26:38)))", "coef(lm('y ~ x', d, subset='-(26:38)'))", "r"),
    *about(
        "aov(y ~ g + x + I(2 * x), d, weights = w)",
        "aov('y ~ g + x + I(2 * x)', d, weights='w')",
        AOV,
    ),
    *about(
        "aov(y ~ factor(k), d)",
        "aov('y ~ factor(k)', d)",
        [
            tukey(
                "factor(k)", ", ordered = TRUE, conf.level = 0.8", ", ordered=True, conf_level=0.8"
            ),
            ("coef(summary.lm(m))", "summary_lm(m).coefficients", "rc"),
        ],
    ),
    *about(
        "aov(y ~ h, d)",
        "aov('y ~ h', d)",
        [("text(TukeyHSD(m), '^.h')[1:2] |> structure(class = 'printout')", "tukey_hsd(m)")],
    ),
    *about("aov(y ~ g, d[c(1:4, 6), ])", "aov('y ~ g', d.iloc[[0, 1, 2, 3, 5]])", AOV),
    *about(
        f"aov(y ~ a * b, {BALANCED}, contrasts = list(a = 'contr.helmert', b = 'contr.helmert'))",
        f"aov('y ~ a * b', {BALANCED_HERE}, contrasts=('contr.helmert', 'contr.poly'))",
        AOV,
        [tukey("a"), tukey("a:b")],
    ),
    *(
        Case(
            f"text(summary(aov({formula}, {BALANCED})))",
            f"summary(aov({formula!r}, {BALANCED_HERE}))",
        )
        for formula in [
            "y ~ a * b * c + Error(id)",
            "y ~ a * c + Error(id/c)",
            "y ~ b * c + Error(a/b)",
            "y ~ c + x + g + Error(id)",
            "y ~ 1 + Error(a + c)",
        ]
    ),
    *about(
        "lm(cbind(y, log(x), n = count) ~ g * h + gap, d, weights = w)",
        "lm('cbind(y, log(x), n = count) ~ g * h + gap', d, weights='w')",
        [
            (call, call)
            for call in (
                "coef(m)",
                "predict(m, new)",
                "residuals(m)",
            )
        ],
    ),
    *about(
        "lm(cbind(y, x, count) ~ g * h + gap, d)",
        "lm('cbind(y, x, count) ~ g * h + gap', d)",
        [
            ("text(m, '^Coeff')", "m"),
            ("vcov(m)", "vcov(m)", "rc"),
            ("confint(m)", "confint(m)", "rc"),
            ("text(anova(m))", "anova(m)"),
            (
                "text(anova(update(m, ~ gap + h), m, test = 'Wilks'))",
                "anova(update(m, '~ gap + h'), m, test='Wilks')",
            ),
            ("text(Anova(m))", "Anova(m)"),
            ("text(summary.aov(m))", "summary_aov(m)"),
            (
                "text(Anova(update(m, contrasts = list(g = 'contr.sum', h = 'contr.sum')), type = 3, test.statistic = 'Roy'))",
                "Anova(m, type=3, test_statistic='Roy')",
            ),
        ],
    ),
    *(
        Case(
            f"text(summary(manova(cbind(y, x, z) ~ {terms}, d), test = {test!r}))",
            f"manova('cbind(y, x, z) ~ {terms}', d).summary({test!r})",
        )
        for test in ("Pillai", "Wilks", "Hotelling-Lawley", "Roy")
        for terms in ("g + k", "factor(k) * flag")
    ),
]


def same(r):
    """A test as R types it, and as it is ported. Both print alike, but for the name of the data."""
    python = (
        re.sub(r"^(\w+)\.test", r"\1_test", r).replace("TRUE", "True").replace("FALSE", "False")
    )
    python = re.sub(r"(\w)\.(\w+) = ", r"\1_\2 = ", python).replace("or = ", "or_ = ")
    python = re.sub(r"\((.*~.*?), d\b", r"('\1', d", python)
    python = re.sub(r"\[(\d+):(\d+)\]", lambda m: f"[{int(m[1]) - 1}:{m[2]}].values", python)
    python = (
        re.sub(r"\bc\(([^)]*)\)", r"[\1]", python).replace("d$size", "d['size']").replace("$", ".")
    )
    python = python.replace("table(", "pd.crosstab(")
    return r, python


PRINTED = """
t.test(y ~ h, d)
t.test(y ~ flag, d, var.equal = TRUE, alternative = 'less', mu = 0.1, conf.level = 0.9)
t.test(gap ~ 1, d, mu = 5)
t.test(Pair(gap, y) ~ 1, d)
t.test(y ~ g, d, subset = k > 0 & g != 'A')
var.test(gap ~ h, d, ratio = 2)
var.test(y ~ h, d, alternative = 'g')
var.test(y ~ h, d, alternative = 'l', conf.level = 0.8)
bartlett.test(gap ~ g, d)
bartlett.test(y ~ interaction(g, h), d)
kruskal.test(k ~ w, d)
kruskal.test(size ~ g, d)
cor.test(~ gap + y, d)
cor.test(~ x + y, d, alternative = 'greater', conf.level = 0.9)
cor.test(~ z + y, d, alternative = 'less')
cor.test(~ k + w, d, method = 'kendall')
cor.test(~ k + y, d, method = 'kendall', continuity = TRUE, alternative = 'l')
cor.test(~ k + y, d, method = 'spearman', continuity = TRUE)
wilcox.test(k ~ 1, d, mu = 4)
wilcox.test(k ~ h, d, exact = FALSE, alternative = 'g', mu = -1)
wilcox.test(k ~ h, d, exact = FALSE, correct = FALSE)
wilcox.test(k ~ h, d, exact = TRUE, subset = w < 3)
wilcox.test(y ~ h, d, subset = w == 2, conf.int = TRUE)
""".strip()
UNNAMED = """
t.test(d$y, d$gap)
t.test(d$y, d$gap, paired = TRUE, alternative = 'g')
t.test(d$y[1:1], d$x[1:5], var.equal = TRUE)
cor.test(d$y[1:3], d$x[1:3])
cor.test(d$y[1:8], d$z[1:8], method = 'spearman')
cor.test(d$y[1:14], d$z[1:14], method = 'spearman', alternative = 'g')
cor.test(d$y[1:14], d$z[1:14], method = 'spearman', alternative = 'l')
cor.test(d$y[1:14], d$z[1:14], method = 'kendall')
cor.test(d$y[1:14], d$z[1:14], method = 'kendall', exact = FALSE)
wilcox.test(d$y[1:12], mu = 4, conf.int = TRUE, conf.level = 0.9)
wilcox.test(d$y[1:12], d$x[1:12], paired = TRUE, alternative = 'l', conf.int = TRUE)
wilcox.test(d$y[1:20], d$y[21:27], alternative = 'g', conf.int = TRUE)
shapiro.test(d$gap)
shapiro.test(d$y[1:3])
shapiro.test(d$y[1:9])
chisq.test(table(d$h, d$ok))
chisq.test(d$h, d$flag, correct = FALSE)
chisq.test(d$g, d$size)
chisq.test(c(12, 30, 8))
chisq.test(c(12, 30, 8), p = c(1, 2, 1), rescale.p = TRUE)
fisher.test(d$g, d$size)
fisher.test(d$k, d$h)
fisher.test(d$w, d$size)
fisher.test(table(d$w, d$g))
""".strip()
ROOTS = """
fisher.test(d$h, d$ok)
fisher.test(d$h, d$flag, alternative = 'less', conf.level = 0.9)
fisher.test(d$ok, d$flag, or = 2)
fisher.test(d$x > 6.7, d$y > 5, alternative = 'g')
wilcox.test(d$y, d$x, conf.int = TRUE)
wilcox.test(d$y, mu = 5, conf.int = TRUE, alternative = 'g')
""".strip()
for line in PRINTED.splitlines():
    r, python = same(line)
    CASES.append(Case(f"text({r})", re.sub(r"subset = ([^,)]*)", r'subset="\1"', python)))
for r, python in map(same, UNNAMED.splitlines()):
    CASES.append(Case(f"text({r}, 'p-value')", python))
    CASES.append(Case(f"{r}$p.value", f"[{python}['p.value']]"))
for r, python in map(same, ROOTS.splitlines()):  # R finds these roots to four digits.
    numbers = "[t.p_value, *t.estimate, *np.arctan(t.conf_int)]"
    CASES.append(
        Case(
            f"with({r}, c(p.value, estimate, atan(conf.int)))",
            f"(lambda t: {numbers})({python})",
            "",
            1e-3,
        )
    )

CASES += [
    *(
        Case(f"chisq.test(d$g, d$size)${name}", f"chisq_test(d.g, d['size'])[{name!r}]", "rc")
        for name in ("observed", "expected", "residuals", "stdres")
    ),
    Case("text(leveneTest(y ~ g * h, d))", "levene_test('y ~ g * h', d)"),
    Case(
        "leveneTest(d$gap, d$g, center = mean)", "levene_test(d.gap, d.g, center='mean').table", "c"
    ),
    Case("leveneTest(lm(y ~ size, d))", "levene_test(lm('y ~ size', d)).table", "c"),
    Case("test(kruskal.test(list(d$x, d$y, d$gap)))", "test(kruskal_test([d.x, d.y, d.gap]))"),
    Case("with(d, text(pairwise.t.test(y, size)))", "pairwise_t_test(d.y, d['size'])"),
    Case("with(d, text(pairwise.t.test(y, g, 'none')))", "pairwise_t_test(d.y, d.g, 'none')"),
    Case(
        "with(d, text(pairwise.t.test(gap, w, 'BH', pool.sd = FALSE, alternative = 'l')))",
        "pairwise_t_test(d.gap, d.w, 'BH', pool_sd=False, alternative='l')",
    ),
    Case(
        "pairwise.t.test(d$y, rep(1:3, 30), 'bonf', paired = TRUE, alternative = 'g')$p.value",
        "pairwise_t_test(d.y, [1, 2, 3] * 30, 'bonf', paired=True, alternative='g').p_value",
        "rc",
    ),
    *(
        Case(
            f"p.adjust(d$gap^6 / 1e7, {method!r}, {n})",
            f"p_adjust(d.gap**6 / 1e7, {method!r}, {n})",
        )
        for method in ("holm", "hochberg", "hommel", "bonferroni", "BH", "BY", "none")
        for n in (87, 120)
    ),
]
