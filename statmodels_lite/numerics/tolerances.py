"""The thresholds that decide between routes and between answers, each with its reason."""

# --- Rank and accuracy

# A column is aliased when less than this share of its spread is new. The last term of NIST's
# Filip polynomial has 6e-8, and must stay.
RANK = 2e-8
# Cross-products hold only half the digits, so they cannot resolve a share below this.
GRAM = 1e-6
# Cross-products magnify rounding by the variance inflation, so this much leaves about 9 digits.
INFLATION = 1e6
# A small least-squares fit is held to 13 digits, which cost little there.
EXACTING_INFLATION = 1e3
# From here on, even reflections may leave under 9 digits, so least squares is refined exactly.
EXTREME_INFLATION = 1e14
# Single precision has 7 digits. Steps made with it must keep 5, so that the path stays R's.
SINGLE_INFLATION = 1e2
# A column is weak, and worth recomputing from the rows, when less than this share of it is new.
WEAK_SHARE = 0.03
# A step that will be corrected needs few digits, so its columns may have as little new as this.
ROUGH_SHARE = 1e-4
# Residuals whose squares are this many times below the fitted values' have under 8 digits.
PERFECT_FIT = 1e16
# Residual squares this far below the response's own are rounding alone.
ONLY_ROUNDING = 1e-26
# A leverage this close to 1 is 1: the fit must pass through the row.
FULL_LEVERAGE = 1 - 1e-10
# A new row breaks a dependency among the columns when it misses by this share of their spread,
# which is far above rounding and far below any real difference.
ESTIMABLE = 1e-6
# A column carries rounding of about this share of its raw size, after a few operations.
RAW_ROUNDING = 1e-13
# A correlation matrix with an eigenvalue below this is singular but for rounding.
SINGULAR = 1e-13

# --- Convergence

# The fall in deviance still to come is the squared error in standard errors, so this is 1e-5.
NEWTON_GAIN = 1e-10
# Firth's steps converge linearly, so they are run until nothing is left to gain.
FIRTH_GAIN = 1e-15
# A deviance is a long sum, and changes of this share of it are rounding.
DEVIANCE_ROUNDING = 1e-13
# An information matrix in whitened coordinates has no curvature where a pivot is below this.
FLAT = 1e-8
# A profile bound is found to this share of its distance from the estimate, and then interpolated.
PROFILE = 1e-4
# A mean this close to an end of its range, relative to the largest, is held there by the range.
BOUNDARY = 1e-6
# Within this of 0 or 1, a mean has lost digits, so a row that it misses is scored from eta.
TAIL = 1e-9

# --- Separation

# A last step that moves a linear predictor by more than this is worth a closer look.
STILL_MOVING = 0.02
# A margin that the best direction leaves this far short of 1 cannot be widened.
SHORTFALL = 1e-3
# A direction changes no margin when their squares are this share of those in a typical one.
NO_CURVATURE = 1e-10
# A combination moves along such a direction when it has this share of its length there.
UNBOUNDED = 1e-7
# Rows that cover less than this share of a column's range may seem to have no curvature in it.
FAR = 1e-5
# A fit has stalled when one more step would widen a standard error by this factor.
STALLED = 1.1

# --- Data

# A count that was computed, as from a proportion times its trials, may miss a whole number by this.
WHOLE = 1e-7
# Distances that agree this closely are tied, so that rounding decides nothing.
TIE = 1e-9

# --- Effects

# A difference of estimates, or of their gradients, is zero when it is this share of its parts.
CANCELLED = 1e-10
# A Chebyshev series has converged when its last terms are this share of its first.
NEGLIGIBLE_TERM = 1e-10

# --- Penalised fits

# This share of its diagonal is added to a Hessian, which is just above its rounding.
DAMPING = 1e-14
# A gradient, over its column's norm, is rounding when it is this share of the largest.
GRADIENT_ROUNDING = 1e-12
# A path moves on when a step would gain this share of the null deviance. That leaves 7 digits.
PATH_GAIN = 1e-14
# A column is constant when its variance is this share of its mean square, which is rounding.
CONSTANT = 1e-13
# A column adds nothing to a subset when less than this share of its squares is new.
SUBSET_RANK = 1e-11

# --- Random effects, whose deviations are measured in the error of a typical level's own estimate

# Derivatives divide by a deviation, so none is below this. They keep 8 digits there.
LEAST_DEVIATION = 1e-4
# A deviation below this is zero. A search that ends on the boundary comes far closer.
ZERO_DEVIATION = 5e-4
# The search ends when the deviance can fall by this much, which leaves 6 digits of an error.
COVARIANCE_GAIN = 1e-12
# A curvature below minus this is a saddle, and not rounding.
SADDLE = 1e-5
# A gradient is differenced over this share of a standard error.
HESSIAN_STEP = 1e-4
# The conditional modes are found when the next step would gain this. The gradient needs 9 digits.
MODE_GAIN = 1e-18
# A mixed model has too few digits left when the residuals keep this share of the squares.
LEAST_RESIDUAL = 1e-12
# A ridge that is this share of its column's squares would leave too few digits as a divisor.
WEAK_RIDGE = 1e-6
