# What the cases of shrinkage.py use.
suppressMessages(for (p in c("glmnet", "leaps", "pls")) library(p, character.only = TRUE))
invisible(glmnet.control(thresh = 1e-19, maxit = 1e8, epsnr = 1e-12, mxitnr = 500))
f <- ~ x + z + g + h + poly(k, 2)
X <- model.matrix(f, d)[, -1]
V <- outer(1:90, 1:200, function(i, j) sin(i * j + j^2)) + d$z
dense <- function(x) if (is.list(x)) sapply(x, function(own) as.matrix(own)[, 1]) else as.matrix(x)
signed <- function(axes) sweep(axes, 2, apply(axes, 2, function(a) sign(a[which.max(abs(a))])), "*")
