from . import arguments, cases, likelihoods

CASES = [*cases.CASES, *arguments.CASES, *likelihoods.CASES]
