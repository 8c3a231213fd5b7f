"""From coefficients to conclusions: marginal means, marginal effects and tables of models."""
