"""Measure each test's level and power, how often estimates of dimension are right, and speed.

python benchmarks/inference.py speed                        # under a minute; needs statsmodels
python benchmarks/inference.py tests --replicates 400       # the default tests, and the classical
python benchmarks/inference.py methods --replicates 40      # ordering_test, for every method
python benchmarks/inference.py designs --replicates 200     # shrunk fits, weights, groups, classes
python benchmarks/inference.py censoring --replicates 100   # censoring that depends on a column
python benchmarks/inference.py covariates --replicates 20   # labels that follow an adjusted batch
python benchmarks/inference.py series --replicates 50       # SDR's tests on drifting series
python benchmarks/inference.py intervals --replicates 20    # coverage of SDR's loadings
python benchmarks/inference.py estimates --replicates 200
"""

import argparse
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from harness import describe_machine, make_data, seconds, show
from scipy.signal import lfilter
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import ordsdr
from ordsdr.core.parallel import seeded_map
from ordsdr.errors import held_warnings
from ordsdr.registry import REDUCTIONS

LEVEL = 0.05
COLUMNS = ["normal", "lognormal", "t, 3 df", "2% 0/1"]
TABLES = Path(__file__).parents[2] / "shared" / "data" / "tables"
SUBSPACES = ("IRE", "LAD", "OPG", "MAVE")


def draw_columns(rng, kind, n, p):
    """Columns with correlation 0.5 before any transformation, but for the normal ones."""
    normal = rng.standard_normal((n, p))
    related = (normal + rng.standard_normal((n, 1))) / np.sqrt(2)
    return {
        "normal": normal,
        "lognormal": np.exp(related),
        "t, 3 df": related / np.sqrt(rng.chisquare(3, (n, 1)) / 3),
        "2% 0/1": np.column_stack([related[:, :2], related[:, 2:] > 2.054]),
    }[kind]


def draw(rng, n, p, model, columns="normal"):
    X, e = draw_columns(rng, columns, n, p), rng.standard_normal(n)
    a, b = X[:, 0], X[:, 1]
    responses = {
        "noise": e,
        "linear": a + 0.5 * e,
        "weak trend": 0.2 * a + e,
        "weak square": a + 0.2 * b**2 + 0.5 * e,
        "ratio": a / (0.5 + (b + 1.5) ** 2) + 0.2 * e,
        "two squares": a**2 + b**2 + 0.2 * e,
    }
    return X, responses[model]


def rejections(replicate, replicates, n_jobs, title):
    """Return the percentage of replicates in which each p-value is at most the level."""
    draws = seeded_map(
        lambda _, rng: replicate(rng), replicates, random_state=0, n_jobs=n_jobs, title=title
    )
    return 100 * (pd.DataFrame(draws) <= LEVEL).mean()


def p_values(model, X, y, k, column, kinds=("robust",) * 3, weights=None, **options):
    """Test "k directions suffice", a column, and whether more than k ranks pass."""
    model.fit(X, y, weights)
    drawn = {"n_permutations": 39, "n_jobs": 1, **options}
    dimension = model.dimension_tests(X, y, weights, kind=kinds[0], max_dim=k, **drawn)
    ranks = model.ordering_test(X, y, weights, kind=kinds[2], **drawn)
    found = {
        "dimension": dimension["p_value"][k],
        "ordering": np.sort(np.append(ranks["p_value"], 1.0))[k],
    }
    if len(X) > X.shape[1]:
        table = model.coordinate_tests(X, y, weights, columns=column, kind=kinds[1], **options)
        found["column"] = table["p_value"][0]
    return found


def tests(replicates, n_jobs):
    contestants = {
        "default": (ordsdr.DR, ("robust",) * 3),
        "classical DR": (ordsdr.DR, ("permutation", "general", "permutation")),
        "classical SIR": (ordsdr.SIR, ("general", "general", "permutation")),
    }
    cases = [
        ("Level, y = x1 + 0.5 e: dimension 1, x6 and a second rank", "linear", 1, 5, replicates),
        ("Power, y = 0.2 x1 + e: dimension 0, x1, any rank", "weak trend", 0, 0, replicates // 4),
        ("Power, y = x1 + 0.2 x2^2 + 0.5 e: dimension 1, x2", "weak square", 1, 1, replicates // 4),
    ]
    for title, model, k, column, count in cases:
        rows = []
        for columns, (name, (Method, kinds)) in product(COLUMNS, contestants.items()):

            def replicate(rng, case=(model, columns), test=(k, column, kinds), Method=Method):
                return p_values(Method(), *draw(rng, 400, 6, *case), *test)

            rates = rejections(replicate, count, n_jobs, columns)
            rows.append({"columns": columns, "tests": name, **rates})
        show(f"{title}. Percentage rejected of {count} draws of 400 x 6", rows)


def methods(replicates, n_jobs):
    """Only the test of ranks depends on the method. The partial ones are among ``designs``."""
    rows = []
    for name in REDUCTIONS.values():
        Method = getattr(ordsdr, name)
        if not hasattr(Method, "ordering_test") or name.startswith("Partial"):
            continue

        def replicate(rng, Method=Method):
            found = {}
            for model, k, label in ("noise", 0, "level, noise"), ("linear", 1, "level, second"):
                X, y = draw(rng, 300, 6, model, rng.choice(COLUMNS[1:]))
                fitted = Method(2 if Method.__name__ in SUBSPACES else None).fit(X, y)
                ranks = np.sort(np.append(fitted.ordering_test(X, y)["p_value"], [1.0, 1.0]))
                found[label] = ranks[k]
            return {**found, "power, first": ranks[0]}

        with held_warnings():
            rows.append({"method": name, **rejections(replicate, replicates, n_jobs, name)})
    show(f"Percentage rejected of {replicates} draws of 300 x 6, columns of any odd kind", rows)


def designs(replicates, n_jobs):
    """Each design has one real direction, and its last column is idle."""

    def plain(rng, n, p):
        return *draw(rng, n, p, "linear", rng.choice(COLUMNS[1:])), {}

    def weighted(rng):
        return *plain(rng, 400, 6)[:2], {"weights": rng.uniform(20, 79, 400)}

    def grouped(rng):
        (X, y, _), groups = plain(rng, 100, 6), np.repeat(np.arange(100), 4)
        X, y = X[groups], y[groups] + 0.2 * rng.standard_normal(400)
        return X + 0.1 * rng.standard_normal(X.shape) * (np.arange(6) > 0), y, {"groups": groups}

    def classes(rng):
        X, y, _ = plain(rng, 400, 6)
        return X, np.digitize(y, np.quantile(y, [0.6, 0.9])), {}

    def stratified(rng):
        (X, y, _), level = plain(rng, 400, 6), np.arange(400) % 2
        return np.column_stack([level, X]), y * (1 + level), {}

    def echo(rng):
        X = rng.standard_normal((400, 6))
        wave = np.sin(3 * X[:, 0])
        X[:, -1] = wave + 0.3 * X[:, -1]
        return X, wave + 0.3 * rng.standard_normal(400), {}

    cases = {
        "a noisy echo of sin(3x)": (ordsdr.DR(), echo),
        "400 x 25": (ordsdr.DR(), partial(plain, n=400, p=25)),
        "shrunk, 100 x 30": (ordsdr.DR(), partial(plain, n=100, p=30)),
        "wide, 60 x 300": (ordsdr.SIR(), partial(plain, n=60, p=300)),
        "2,000 x 6": (ordsdr.DR(), partial(plain, n=2000, p=6)),
        "relative weights": (ordsdr.DR(), weighted),
        "100 groups of 4": (ordsdr.DR(), grouped),
        "three classes": (ordsdr.DR(), classes),
        "partial SAVE": (ordsdr.PartialSAVE(by=0), stratified),
    }
    rows = []
    for name, (model, design) in cases.items():

        def replicate(rng, model=model, design=design):
            X, y, options = design(rng)
            return p_values(clone(model), X, y, 1, -1, **options)

        rows.append({"design": name, **rejections(replicate, replicates, n_jobs, name)})
    show(f"Percentage of {replicates} true nulls that the default tests reject", rows)


def draw_censored(rng, effect, n=400, is_proportional=True):
    """x1 has this effect on the log time, and x2 decides who is censored: about 45% are."""
    X = draw_columns(rng, "normal", n, 6) + 0.6 * rng.standard_normal((n, 1))
    noise = rng.exponential(size=n) if is_proportional else rng.lognormal(size=n)
    times, ends = (
        noise * np.exp(-effect * X[:, 0]),
        1.5 * rng.exponential(size=n) * np.exp(-1.3 * X[:, 1]),
    )
    return X, np.rec.fromarrays([times <= ends, np.minimum(times, ends)], names="event,time")


def findings(model, X, y, columns):
    """Return the p-values of dimensions 0 and 1, of two columns, and of the two best ranks."""
    with held_warnings():
        model.fit(X, y)
    found = [
        *model.dimension_tests(X, y, max_dim=1)["p_value"],
        *model.coordinate_tests(X, y, columns=columns)["p_value"],
        *np.sort(np.append(model.ordering_test(X, y)["p_value"], 1.0))[:2],
    ]
    names = ["dimension 0", "dimension 1", "x1", "x2", "a rank", "two ranks"]
    return dict(zip(names, found, strict=True))


def censoring(replicates, n_jobs):
    cases = {"none": (0.0,), "weak": (0.25,), "strong": (1.0,)}
    cases["strong, lognormal times, 2,000 rows"] = (1.0, 2000, False)
    rows = []
    for (name, case), Method in product(cases.items(), (ordsdr.SIR, ordsdr.SDR)):

        def replicate(rng, case=case, Method=Method):
            return findings(Method(), *draw_censored(rng, *case), [0, 1])

        count = replicates if Method is ordsdr.SIR else replicates // 5
        rates = rejections(replicate, count, n_jobs, name)
        rows.append({"effect of x1": name, "model": Method.__name__, "draws": count, **rates})
    show("Percentage rejected, when x2 decides only who is censored", rows)


def draw_batches(rng, n, effect, p):
    """Sparse counts whose rates differ between two batches; nine labels in ten follow the batch."""
    batch = rng.integers(2, size=n)
    y = np.where(rng.random(n) < 0.9, batch, 1 - batch)
    rates = (rng.gamma(0.5, 1, p) * rng.lognormal(size=(2, p)))[batch]
    if effect == "mean":
        rates[:, :5] = (1 + rates[:, :5]) * np.where(y, 2.5, 1)[:, None]
    X = pd.DataFrame(rng.poisson(rates)).add_prefix("gene ")
    if effect == "spread":
        X["gene 0"] = np.rint(rng.normal(50, 4, n) + y * rng.choice([-16, 16], n))
    return X.assign(batch=np.array(["May", "June"])[batch]), y


def adjusted_fit(rng, Method, effect, p, n=200):
    """Say whether a signal is claimed, and give the AUC of new rows: all, and within a batch."""
    X, y = draw_batches(rng, n + 2000, effect, p)
    with held_warnings():
        model = Method(adjust=["batch"]).fit(X[:n], y[:n])
        new = pd.DataFrame({"y": y[n:], "p": model.predict_proba(X[n:])[:, 1]})
    within = [roc_auc_score(own.y, own.p) for _, own in new.groupby(X["batch"][n:].to_numpy())]
    found = {"AUC": roc_auc_score(new.y, new.p), "AUC within batches": np.mean(within)}
    return {"signal claimed": float(model.has_signal_), **found}


def covariates(replicates, n_jobs):
    rows = []
    cases = ("none", 100), ("mean", 100), ("spread", 10), ("spread", 100)
    for (effect, p), Method in product(cases, (ordsdr.SDR, ordsdr.SDRClassifier)):

        def replicate(_, rng, case=(Method, effect, p)):
            return adjusted_fit(rng, *case)

        count = replicates if effect == "none" else replicates // 4
        found = pd.DataFrame(seeded_map(replicate, count, random_state=1, n_jobs=n_jobs))
        case = {"effect": effect, "columns": p, "model": Method.__name__, "draws": count}
        rows.append({**case, **found.mean()})
    show("200 rows of counts, adjusted for a batch that the labels follow", rows)


def series(replicates, n_jobs):
    rows = []
    for effect in (0.0, 1.0):

        def replicate(rng, effect=effect):
            noise, *columns = lfilter([1], [1, -0.9], rng.standard_normal((13, 350)))[:, 50:]
            X = pd.DataFrame(np.transpose(columns)).add_prefix("x")
            X["day"] = pd.date_range("2020-01-01", periods=300)
            return findings(ordsdr.SDR(), X, noise + effect * columns[0], ["x0", "x1"])

        rows.append({"effect of x1": effect, **rejections(replicate, replicates, n_jobs, "series")})
    show(f"Percentage rejected of {replicates} draws of 300 days of 12 AR(0.9) series", rows)


def intervals(replicates, n_jobs):
    """Plant a linear response, with R² 0.8, in three columns of a real table in logs."""
    rows = []
    for name in ("ais", "hitters", "college"):
        X = np.log1p(pd.read_csv(TABLES / f"{name}.csv.gz").select_dtypes("number").dropna())
        X = X.to_numpy()

        def covered(_, rng, X=X):
            truth = rng.permutation(np.pad(rng.choice([-1, 1], 3), (0, X.shape[1] - 3))) / X.std(0)
            truth /= np.std(X @ truth)
            y = X @ truth + 0.5 * rng.standard_normal(len(X))
            with held_warnings():
                model = ordsdr.SDR(1, prepare=None).fit(X, y)
            truth *= np.sign(np.cov(model.transform(X)[:, 0], y)[0, 1])
            table = model.bootstrap(X, y, n_resamples=100, n_jobs=1).query("quantity == 'loading'")
            return np.mean((table["lower"] <= truth) & (truth <= table["upper"]))

        shares = seeded_map(covered, replicates, random_state=0, n_jobs=n_jobs, title=name)
        rows.append({"table": name, "covered": np.mean(shares)})
    show(f"Share of true loadings inside their 95% intervals, over {replicates} draws", rows)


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
    rows, permuted = [], {"kind": "permutation", "n_permutations": 999}
    for name in ("SIR", "SAVE", "DR"):
        model = getattr(ordsdr, name)().fit(X, y)
        jobs = {
            "ladle": (200, partial(model.dimension_estimates, method="ladle")),
            "permutation test": (999, partial(model.dimension_tests, **permuted)),
            "ordering test": (999, partial(model.ordering_test, **permuted)),
        }
        for job, (count, call) in jobs.items():
            spent = seconds(partial(call, X, y, n_jobs=n_jobs))
            share = spent / (count * one_fit)
            rows.append({"method": name, "job": job, "fits": count, "s": spent, "share": share})
    show(f"1,000 x 20, as a share of as many fits of statsmodels' SIR ({one_fit:.2g} s)", rows)

    X, y = make_data(2000, 200)
    model = ordsdr.DR()
    one_fit = seconds(partial(model.fit, X, y))
    jobs = {name: getattr(model, name) for name in ("dimension_tests", "ordering_test")}
    jobs["coordinate_tests"] = model.coordinate_tests
    jobs["BackwardElimination"] = ordsdr.BackwardElimination().fit
    times = {name: seconds(partial(call, X, y)) for name, call in jobs.items()}
    rows = [{"job": name, "s": spent, "fits": spent / one_fit} for name, spent in times.items()]
    show(f"The default tests at 2,000 x 200, in fits of DR ({one_fit:.2g} s)", rows)


if __name__ == "__main__":
    parts = tests, methods, designs, censoring, covariates, series, intervals, estimates
    studies = {study.__name__: study for study in parts}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["speed", *studies], nargs="?", default="speed")
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    if args.part == "speed":
        speed(args.jobs)
    else:
        studies[args.part](args.replicates, args.jobs)
