from . import arguments, cases, likelihoods, typed

CASES = [*cases.CASES, *arguments.CASES, *likelihoods.CASES, *typed.CASES]
