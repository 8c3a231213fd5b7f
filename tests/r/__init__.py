from . import arguments, cases, effects, likelihoods, mixed, shrinkage, typed

# Each list has a recording of its own. The add-on packages are recorded with R 4.5.
RECORDINGS = {
    "recorded": [*cases.CASES, *arguments.CASES, *likelihoods.CASES, *typed.CASES],
    "effects": effects.CASES,
    "shrinkage": shrinkage.CASES,
    "mixed": mixed.CASES,
}
CASES = [case for own in RECORDINGS.values() for case in own]
