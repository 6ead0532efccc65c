"""Measure the level of each test, how often each estimate of dimension is right, and speed.

python benchmarks/inference.py speed                # under a minute; needs statsmodels
python benchmarks/inference.py levels --replicates 1000
python benchmarks/inference.py estimates --replicates 200
python benchmarks/inference.py levels --only ordering
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from harness import describe_machine, make_data, seconds, show

import ordsdr
from ordsdr.core.compute.resampling import seeded_map

LEVEL = 0.05


def draw(rng, n, p, model):
    X, e = rng.standard_normal((n, p)), rng.standard_normal(n)
    a, b = X[:, 0], X[:, 1]
    responses = {
        "noise": e,
        "two classes": np.arange(n) % 2,
        "linear": a + 0.5 * e,
        "square": a**2 + 0.5 * e,
        "ratio": a / (0.5 + (b + 1.5) ** 2) + 0.2 * e,
        "two squares": a**2 + b**2 + 0.2 * e,
    }
    return X, responses[model]


def classical(name, kinds, model, rng, tails=None, **options):
    """Test the true dimension, 1, and an idle column, on 400 rows of 6 normal columns."""
    X, y = draw(rng, 400, 6, model)
    if tails:  # multivariate t given the first column, whose size then sets the others' spread
        X[:, 1:] *= np.sqrt((tails + X[:, :1] ** 2) / rng.chisquare(tails + 1, size=(400, 1)))
    if "by" in options:
        X = np.column_stack([X, np.arange(400) % 2])
    fitted = getattr(ordsdr, name)(n_slices=5, **options).fit(X, y)
    p_values = {}
    for kind in kinds:
        seeded = {"n_permutations": 99, "random_state": rng, "n_jobs": 1}
        table = fitted.dimension_tests(X, y, kind=kind, max_dim=1, **seeded)
        p_values[f"dimension, {kind}"] = table["p_value"][1]
    for kind in ("general", "normal") if name in ("SIR", "SAVE", "DR") else ("general",):
        p_values[f"column, {kind}"] = fitted.coordinate_tests(X, y, columns=5, kind=kind).p_value[0]
    return p_values


def ordering(name, n, p, model, rng):
    """Test the best direction of pure noise, or the one after a real direction."""
    X, y = draw(rng, n, p, model)
    seeded = {"n_permutations": 99 if p < n else 39, "random_state": rng, "n_jobs": 1}
    p_values = getattr(ordsdr, name)().fit(X, y).ordering_test(X, y, **seeded)["p_value"]
    rank = 2 if model == "linear" else 1
    return {f"rank {rank}": p_values[rank - 1], f"rank {rank} or later": p_values[rank - 1 :].min()}


ALL = ("general", "normal", "permutation")
NULLS = {
    "SIR": partial(classical, "SIR", ALL, "linear"),
    "SAVE": partial(classical, "SAVE", ALL, "linear"),
    "DR": partial(classical, "DR", ALL[2:], "linear"),
    "PHD": partial(classical, "PHD", ALL, "square"),
    "IRE": partial(classical, "IRE", ALL[:1], "linear", n_components=1),
    "partial SIR": partial(classical, "PartialSIR", ALL, "linear", by=6),
    "partial SAVE": partial(classical, "PartialSAVE", ALL, "linear", by=6),
    **{
        f"ordering, {name}, {n} x {p}, {model}": partial(ordering, name, n, p, model)
        for n, p, model in [(200, 20, "noise"), (40, 2000, "two classes"), (200, 20, "linear")]
        for name in ("SIR", "DR")
    },
    "heavy tails, SIR": partial(classical, "SIR", ALL, "linear", tails=7),
    "heavy tails, SAVE": partial(classical, "SAVE", ALL, "linear", tails=7),
    "heavy tails, DR": partial(classical, "DR", ALL[2:], "linear", tails=7),
}


def levels(replicates, only, n_jobs):
    rows = []
    for seed, (title, null) in enumerate(NULLS.items()):
        if only is None or title.startswith(tuple(only)):
            draws = seeded_map(
                lambda _, rng, null=null: null(rng),
                replicates,
                random_state=seed,
                n_jobs=n_jobs,
                title=title,
            )
            rates = (pd.DataFrame(draws) <= LEVEL).mean()
            rows += [{"fit": title, "test": test, "rejects": rate} for test, rate in rates.items()]
    show(f"Rejections of a true null at level {LEVEL}, {replicates} replicates", rows)


def estimates(replicates, n_jobs):
    cases = [("SIR", "noise", 0), ("SIR", "linear", 1), ("SIR", "ratio", 2)]
    cases += [(name, "two squares", 2) for name in ("SAVE", "DR", "PHD")]
    rows = []
    for seed, (name, model, truth) in enumerate(cases):

        def choices(_, rng, name=name, model=model):
            X, y = draw(rng, 500, 10, model)
            fitted = getattr(ordsdr, name)().fit(X, y)
            return fitted.dimension_estimates(X, y, random_state=rng, n_jobs=1).attrs

        found = seeded_map(choices, replicates, random_state=seed, n_jobs=n_jobs, title=model)
        right = (pd.DataFrame(found) == truth).mean()
        rows.append({"method": name, "model": model, "dimension": truth, **right})
    show(f"Share of {replicates} draws of 500 x 10 in which the estimate is right", rows)


def speed(n_jobs):
    from statsmodels.regression.dimred import SlicedInverseReg

    describe_machine()
    X, y = make_data(1000, 20)
    one_fit = seconds(lambda: SlicedInverseReg(y, X).fit(slice_n=100))
    rows = []
    for name in ("SIR", "SAVE", "DR"):
        model = getattr(ordsdr, name)().fit(X, y)
        jobs = {
            "ladle": (200, partial(model.dimension_estimates, method="ladle")),
            "permutation test": (999, partial(model.dimension_tests, kind="permutation")),
            "ordering test": (999, model.ordering_test),
        }
        for job, (count, call) in jobs.items():
            spent = seconds(partial(call, X, y, n_jobs=n_jobs))
            share = spent / (count * one_fit)
            rows.append({"method": name, "job": job, "fits": count, "s": spent, "share": share})
    show(f"1,000 x 20, as a share of as many fits of statsmodels' SIR ({one_fit:.2g} s)", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "part", choices=["speed", "levels", "estimates"], nargs="?", default="speed"
    )
    parser.add_argument("--replicates", type=int, default=1000)
    parser.add_argument("--only", nargs="+", help="Keep the levels whose titles start so.")
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    if args.part == "speed":
        speed(args.jobs)
    elif args.part == "levels":
        levels(args.replicates, args.only, args.jobs)
    else:
        estimates(args.replicates, args.jobs)
