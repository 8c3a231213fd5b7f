"""`load`, with every model imported, since a file may hold any."""

# ruff: noqa: F401

from ..storage.files import load
from . import discriminant, glm, knn, lm, multinomial, naive_bayes, negative_binomial, ordinal
from .mixed import glmer, lmer
from .shrinkage import cv_glmnet, glmnet, prcomp, projections, regsubsets

__all__ = ["load"]
