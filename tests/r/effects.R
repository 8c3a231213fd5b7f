# What the cases of effects.py use.
suppressMessages(for (p in c("emmeans", "marginaleffects")) library(p, character.only = TRUE))
emm_options(msg.interaction = FALSE, msg.nesting = FALSE)
last <- function(x, k) { x <- as.data.frame(x); x[seq(ncol(x) - k + 1, ncol(x))] }
htest_figures <- test
test <- function(x, ...) if (inherits(x, "htest")) htest_figures(x) else emmeans::test(x, ...)
exact_mvt <- function(x) with(summary(x), sapply(abs(t.ratio), function(t) 1 - mvtnorm::pmvt(
  rep(-t, length(df)), rep(t, length(df)), df = df[1], corr = cov2cor(vcov(x)), abseps = 5e-5, maxpts = 1e6)))
hosmer_lemeshow <- function(y, p, g) {
  group <- cut(p, quantile(p, 0:g / g), include.lowest = TRUE)
  expected <- rowsum(cbind(p, 1 - p), group)
  statistic <- sum((rowsum(cbind(y, 1 - y), group) - expected)^2 / expected)
  c(statistic, pchisq(statistic, g - 2, lower.tail = FALSE))
}
