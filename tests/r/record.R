# Evaluates the R side of each case in cases.py. Run it through `python -m tests.r.record`.
suppressMessages(for (p in c("MASS", "car", "sandwich", "lmtest", "nnet", "e1071", "splines"))
  library(p, character.only = TRUE))
options(warn = -1, width = 200)
icuSetCollate(locale = "en_US")
arguments <- commandArgs(TRUE)

set.seed(2027)
n <- 90
draw <- function(values) sample(values, n, TRUE)
d <- data.frame(x = round(runif(n, 1, 7), 2), z = round(rnorm(n), 2), k = draw(1:9), w = draw(1:4),
                g = draw(c("b", "A", "c")), h = draw(c("lo", "hi")), size = draw(c("S", "M", "L", "XL")),
                flag = draw(c(TRUE, FALSE)), firm = draw(1:12), trials = draw(4:12))
d$y <- round(2 + d$x / 2 + (d$g == "c") + d$z^2 / 3 + rgamma(n, 2, 3), 3)
d$count <- rpois(n, exp(0.3 * d$x - 0.2 * d$z))
d$wins <- rbinom(n, d$trials, plogis(d$x / 3 - 1.5))
d$ok <- ifelse(runif(n) < plogis(0.4 * d$x + d$z / 2 - 2), "yes", "no")
d$gap <- replace(round(rnorm(n, 5), 2), c(4, 30, 31), NA)
write.csv(d, "tests/r/mixed.csv", row.names = FALSE, quote = FALSE)
d$size <- factor(d$size, c("S", "M", "L", "XL"), ordered = TRUE)
for (name in c("g", "h", "ok")) d[[name]] <- factor(d[[name]])
rownames(d) <- 0:(n - 1)
new <- transform(d[c(2, 9, 20, 50), ], x = c(0.5, 3, 4.4, 8))
for (name in c("Auto", "Carseats", "Default", "Smarket"))
  assign(name, read.csv(sprintf("statmodels_lite/datasets/%s.csv.gz", name), stringsAsFactors = TRUE))

dated <- transform(d, day = as.Date("2024-01-01") + (0:89 * 37) %% 80)
dated <- transform(dated, end = day + k, span = as.difftime(k, units = "days"),
                   time = as.POSIXct(format(day), tz = "Asia/Tokyo") + 3600 * ((0:89 * 5) %% 24))
dated$later <- dated$time + 1800 * (dated$k + 1)
tight <- glm.control(1e-13, 200)
exact_polr <- function(..., tolerance = 1e-15) eval.parent(substitute(
  polr(..., Hess = TRUE, control = list(reltol = tolerance, maxit = 1e4))))

# The deviance form of rstudent, which R 4.5 gave.
likelihood_residuals <- function(m) {
  h <- hatvalues(m)
  r <- residuals(m, "deviance")
  scale <- if (family(m)$family %in% c("binomial", "poisson")) 1 else (sum(r^2) - r^2 / (1 - h)) / (df.residual(m) - 1)
  sign(r) * sqrt((r^2 + h * residuals(m, "pearson")^2 / (1 - h)) / scale)
}

design <- function(formula, ...) model.matrix(lm(formula, d, ...))
design_of_new <- function(formula) {
  m <- lm(formula, d)
  model.matrix(delete.response(terms(m)), new, xlev = m$xlevels, contrasts.arg = m$contrasts)
}
text <- function(x, from = ".", width = 200) {
  before <- options(width = width)
  on.exit(options(before))
  lines <- capture.output(print(x))
  structure(lines[grep(from, lines)[1]:length(lines)], class = "printout")
}
test <- function(result) c(result$statistic, result$p.value)
fine_profile <- function(m) confint(profile(m, alpha = 0.01, del = 0.05, maxsteps = 400))

# Firth's estimates and bounds, by a general optimiser on the penalised likelihood.
firth <- function(formula) {
  X <- model.matrix(formula, d)
  y <- as.numeric(model.response(model.frame(formula, d))) - 1
  deviance <- function(b) {
    p <- plogis(drop(X %*% b))
    -2 * sum(dbinom(y, 1, p, log = TRUE)) - c(determinant(crossprod(X * sqrt(p * (1 - p))))$modulus)
  }
  lowest <- function(f, start) optim(start, f, method = "BFGS", control = list(reltol = 1e-15, ndeps = start * 0 + 1e-5))
  best <- lowest(deviance, numeric(ncol(X)))
  rise <- function(value, j) lowest(function(b) deviance(append(b, value, j - 1)), best$par[-j])$value - best$value
  bound <- function(j, side) uniroot(function(v) rise(v, j) - qchisq(0.95, 1),
                                     sort(best$par[j] + c(0, side * 2.5)), tol = 1e-9)$root
  t(sapply(seq_len(ncol(X)), function(j) c(best$par[j], bound(j, -1), bound(j, 1), rise(0, j))))
}

if (arguments[2] != "recorded") source(sprintf("tests/r/%s.R", arguments[2]))

encode <- function(x) {
  if (inherits(x, "printout")) return(list(lines = I(unclass(x))))
  if (is.character(x) || is.factor(x)) return(list(labels = I(as.character(x))))
  table <- if (is.data.frame(x)) data.matrix(x) else as.matrix(unclass(x))
  kept <- unique(round(seq(1, nrow(table), length.out = min(nrow(table), 12))))
  list(shape = I(dim(table)), kept = I(kept - 1), rows = I(as.character(rownames(table)[kept])),
       columns = I(as.character(colnames(table))), values = unname(table[kept, , drop = FALSE] + 0))
}

failed <- FALSE
lines <- sapply(jsonlite::read_json(arguments[1]), function(code) {
  value <- tryCatch(eval(parse(text = code), new.env()), error = function(e) {
    message(code, ": ", conditionMessage(e))
    failed <<- TRUE
    NA
  })
  paste0(jsonlite::toJSON(code, auto_unbox = TRUE), ":", jsonlite::toJSON(encode(value), digits = I(13), na = "string"))
})
stopifnot(!failed)
writeLines(c("{", paste0(lines, c(rep(",", length(lines) - 1), "")), "}"), sprintf("tests/r/%s.json", arguments[2]))
