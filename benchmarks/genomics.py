"""Gene lists, survival, batches and single cells, beside the field's usual tools.

Usage: python run.py bench genomics [SECTION ...] [--no-peers] [--cells N] [--draws N]. Most
sections read ../shared. Two peers are installed by hand, and are skipped where
they are absent: R with glmnet (Debian's r-cran-glmnet), and scikit-survival.
"""

import argparse
import io
import shutil
import subprocess
import tempfile
import time
import warnings
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from harness import describe_machine, peak_bytes, show
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ordsdr import SDR, Preparer, SDRClassifier, SDRRegressor, SDRSurvival, tl

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
FOUR_FOLDS = StratifiedKFold(4, shuffle=True, random_state=0)

# For each column of held-out flags: cv.glmnet's error, genes, seconds and CPU seconds.
GLMNET = """
suppressMessages(library(glmnet))
set.seed(0)
y <- factor(scan("y", quiet = TRUE))
X <- matrix(readBin("X", "double", file.size("X") / 8), length(y), byrow = TRUE)
family <- if (nlevels(y) > 2) "multinomial" else "binomial"
for (test in read.table("folds") |> lapply(as.logical)) {
  spent <- system.time(fit <- cv.glmnet(X[!test, ], y[!test], family = family, alpha = 0.5))
  guess <- predict(fit, X[test, ], s = "lambda.min", type = "class")
  genes <- length(unique(unlist(predict(fit, s = "lambda.min", type = "nonzero"))))
  cat(mean(guess != y[test]), genes, spent[3], spent[1] + spent[2], "\n")
}
"""


def timed(fit, *data):
    """Return a fitted model, and the seconds that it took on the clock and on the processor."""
    wall, cpu = time.perf_counter(), time.process_time()
    model = fit(*data)
    return model, {"seconds": time.perf_counter() - wall, "cpu": time.process_time() - cpu}


def means_of(rows, overall=False):
    """Average each model over the folds of each study, and if asked over the studies."""
    means = pd.DataFrame(rows).groupby(["study", "model"], sort=False).mean()
    last = means.groupby("model", sort=False).mean().reset_index().assign(study="mean")
    return pd.concat([means.reset_index(), *[last] * overall])


def has_glmnet():
    check = ["Rscript", "-e", "library(glmnet)"]
    return shutil.which("Rscript") and not subprocess.run(check, capture_output=True).returncode


def glmnet(X, y, splits):
    with tempfile.TemporaryDirectory() as folder:
        np.ascontiguousarray(X).tofile(Path(folder, "X"))
        np.savetxt(Path(folder, "y"), pd.factorize(y)[0], "%d")
        flags = [np.isin(np.arange(len(y)), test) for _, test in splits]
        np.savetxt(Path(folder, "folds"), np.transpose(flags), "%d")
        run = subprocess.run(
            ["Rscript", "-"], input=GLMNET.encode(), cwd=folder, capture_output=True, check=True
        )
    table = pd.DataFrame(
        np.loadtxt(io.BytesIO(run.stdout)), columns=["error", "genes", "seconds", "cpu"]
    )
    return table.to_dict("records")


def read_classes(name):
    table = pd.read_csv(DATA / name).drop(columns="sample", errors="ignore")
    return table.drop(columns="target").to_numpy(float), table["target"].to_numpy()


def signature(options):
    """Five folds, twice. The goal is glmnet's error, with half its genes in half its time."""
    if not (peer := options.peers and has_glmnet()) and options.peers:
        print("cv.glmnet is skipped: it needs R with the package glmnet.")
    rows = []
    for study, file in {"singh": "singh.csv.gz", "alon": "alon.csv", "khan": "khan.csv.gz"}.items():
        X, y = read_classes(file)
        X = np.log2(X) if study == "alon" else X
        splits = list(RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0).split(X, y))
        for train, test in splits:
            model, spent = timed(SDRClassifier(max_features="auto").fit, X[train], y[train])
            found = {"error": 1 - model.score(X[test], y[test]), "genes": model.get_support().sum()}
            rows.append({"study": study, "model": "SDRClassifier", **found, **spent})
        if peer:
            rows += [{"study": study, "model": "cv.glmnet", **own} for own in glmnet(X, y, splits)]
    show('max_features="auto", and the elastic net at lambda.min', means_of(rows, overall=True))


def coxnet(X, y):
    """Fit the elastic-net Cox model, with its penalty chosen along a path in each of five folds."""
    from sksurv.linear_model import CoxnetSurvivalAnalysis
    from sksurv.metrics import concordance_index_censored

    Coxnet = partial(CoxnetSurvivalAnalysis, l1_ratio=0.5)
    X = (scaler := StandardScaler()).fit_transform(X)
    alphas = Coxnet(n_alphas=20, alpha_min_ratio=0.1).fit(X, y).alphas_
    scores = np.zeros(len(alphas))
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y["event"]):
        path, truth = Coxnet(alphas=alphas).fit(X[train], y[train]), y[test]
        for k, risk in enumerate((X[test] @ path.coef_).T):
            scores[k] += concordance_index_censored(truth["event"], truth["time"], risk)[0]
    return make_pipeline(scaler, Coxnet(alphas=alphas[: scores.argmax() + 1]).fit(X, y))


def survival(options):
    """Four folds. The goal is 0.02 above Coxnet in half its time, and 0.5 on shuffled times."""
    if not (peer := options.peers and find_spec("sksurv")) and options.peers:
        print("Coxnet is skipped: it needs scikit-survival.")
    rows, rng = [], np.random.default_rng(0)
    for path in sorted(DATA.glob("survival/*.csv.gz")):
        table = pd.read_csv(path)
        real = np.rec.fromarrays([table.pop("event") > 0, table.pop("time")], names="event,time")
        X, study = table.to_numpy(float), path.name.partition(".")[0]
        runs = [("SDRSurvival", SDRSurvival().fit, real)]
        runs += [("shuffled times", SDRSurvival().fit, rng.permutation(real)) for _ in range(10)]
        runs += [("Coxnet", coxnet, real)] if peer else []
        for name, fit, y in runs:
            for train, test in FOUR_FOLDS.split(X, y["event"]):
                model, spent = timed(fit, X[train], y[train])
                found = {"concordance": model.score(X[test], y[test])}
                rows.append({"study": study, "model": name, **found, **spent})
    show("Harrell's concordance", means_of(rows, overall=True))


def draw_counts(rng, genes, n, depth):
    """Return libraries of even depth, with the genes' means, dispersions and log fold changes."""
    (means, spreads, changes), y = genes, np.arange(n) % 2
    rates = means * np.exp(np.outer(y, changes)) * rng.gamma(1 / spreads, spreads, (n, len(means)))
    return pd.DataFrame(rng.poisson(depth * rates)).add_prefix("gene "), y


def cohorts(options, draws=10, p=2000):
    """Train on 80 libraries, and test on 400. The goal is to lose under 0.03 of accuracy."""
    rows, rng = [], np.random.default_rng(0)
    for _ in range(draws):
        changes = rng.choice([-0.5, 0.5], p) * (np.arange(p) < 50)
        genes = rng.lognormal(4, 2, p), 0.1 + rng.gamma(2, 0.08, p), changes
        X, y = draw_counts(rng, genes, 80, 1)
        short, whole = SDRClassifier(max_features=20).fit(X, y), SDRClassifier().fit(X, y)
        listed, half = short.get_support(), rng.random(p) < 0.5
        for depth in (1, 0.25, 4):
            new, truth = draw_counts(rng, genes, 400, depth)
            for name, model, given in [
                ("20 genes, given alone", short, new.loc[:, listed]),
                ("20 genes, with half of the others", short, new.loc[:, listed | half]),
                ("default, given all", whole, new),
                ("default, given half", whole, new.loc[:, half]),
            ]:
                accuracy = model.score(given, truth)
                rows.append({"study": f"depth {depth}", "model": name, "accuracy": accuracy})
    show("Accuracy on a second cohort", means_of(rows))


def draw_patients(rng, model, n, p):
    """Return five clinical columns that matter, p genes that do not, and a response."""
    X = pd.DataFrame(rng.normal(size=(n, 5 + p))).add_prefix("x")
    risk = X.iloc[:, :5].to_numpy() @ [0.5, 0.4, 0.35, 0.3, 0.2]
    if model is SDRSurvival:
        time, end = rng.exponential(np.exp(-risk)), rng.exponential(1.2, n)
        return X, np.rec.fromarrays([time < end, np.minimum(time, end)], names="event,time")
    noisy = risk + 0.7 * rng.logistic(size=n)
    return X, noisy > 0 if model is SDRClassifier else noisy


def baseline(options, p=3000):
    """Train on 200 patients. Noise should cost under 0.015, and be declared in 8% at most."""
    rows, rng, clinical = [], np.random.default_rng(0), [f"x{j}" for j in range(5)]
    for model in [SDRSurvival, SDRClassifier, SDRRegressor] * options.draws:
        (X, y), (new, truth) = draw_patients(rng, model, 200, p), draw_patients(rng, model, 500, p)
        alone, both = (model(baseline=clinical).fit(own, y) for own in (X[clinical], X))
        scorer = get_scorer("roc_auc") if model is SDRClassifier else model.score
        found = {"clinical": scorer(alone, new, truth), "with noise": scorer(both, new, truth)}
        is_declared = ", a clear gain" in both.summary().attrs["beyond the baseline"]
        rows.append({"study": "noise", "model": model.__name__, **found, "declared": is_declared})
    show("Concordance, AUC or R2 on new patients", means_of(rows))
    table = pd.read_csv(DATA / "cohorts/gse7390.csv.gz")
    y = np.rec.fromarrays([table.pop("dm") > 0, table.pop("time")], names="event,time")
    fit = SDRSurvival(baseline=["age", "er", "grade", "size"]).fit(table, y)
    print("gse7390:", fit.summary().attrs["beyond the baseline"])


def transfer(options, key="bulk_labels"):
    """Label half of the blood cells from the others, without a fifth of the genes."""
    from anndata import read_h5ad

    cells, rows, rng = read_h5ad(DATA / "counts/pbmc.h5ad"), [], np.random.default_rng(0)
    for lacking in ["none", "CD19+ B", "CD14+ Monocyte|Dendritic", "CD56+ NK"] * 4:
        is_new, is_query = cells.obs[key].isin(lacking.split("|")), rng.permutation(700) < 350
        query = cells[is_query, rng.permutation(cells.n_vars)[: cells.n_vars * 4 // 5]].copy()
        tl.transfer(query, cells[~is_query & ~is_new], key)
        is_right = query.obs[key].astype(str) == cells.obs[key][is_query].astype(str)
        is_new, is_outside = is_new[is_query], query.obs[f"{key}_outside"]
        found = {"right": is_right[~is_new].mean(), "known outside": is_outside[~is_new].mean()}
        found["new outside"] = is_outside[is_new].mean()
        rows.append({"study": lacking, "model": "SDR", **found})
    show("Labels transferred, by the types that the reference lacks", means_of(rows))


def batches(options, draws=10):
    """Train on 100 rows of 2,000 genes, with a batch effect of 2 sd on each; test on 400."""
    rows, rng, y = [], np.random.default_rng(0), np.arange(500) % 2
    designs = {"40 genes shifted by 0.7": (0.7, 0.5), "confounded noise": (0, 0.9)}
    for study, (shift, agreement) in [*designs.items()] * draws:
        batch = np.where(rng.random(500) < agreement, y, 1 - y)
        genes = rng.normal(size=(500, 2000)) + np.outer(batch, rng.normal(0, 2, 2000))
        genes[:, :40] += shift * y[:, None]
        means = pd.DataFrame(genes[:100]).groupby(batch[:100]).mean().to_numpy()
        labelled = pd.DataFrame(genes).assign(batch=np.array(["a", "b"])[batch])
        for name, X, adjust in [
            ("as it is", genes, None),
            ("adjust", labelled, ["batch"]),
            ("centred by hand", genes - means[batch], None),
        ]:
            chances = SDRClassifier(adjust=adjust).fit(X[:100], y[:100]).predict_proba(X[100:])
            auc = roc_auc_score(y[100:], chances[:, 1])
            rows.append({"study": study, "model": name, "auc": auc})
    show("Held-out AUC under a batch effect", means_of(rows))


def make_cells(n, p=20_000, density=0.02, n_types=10, n_markers=20):
    """Return sparse counts of cells of unequal depth; each type's markers are raised fivefold."""
    rng = np.random.default_rng(0)
    rates = np.tile(rng.lognormal(0, 1, p), (n_types, 1))
    for own, markers in zip(rates, np.split(np.arange(n_types * n_markers), n_types), strict=True):
        own[markers] = 5 * own[markers] + 10
    y = np.sort(rng.integers(n_types, size=n))
    depths = rng.poisson(density * p * rng.lognormal(-0.08, 0.4, n))
    genes = np.concatenate(
        [rng.choice(p, depths[y == k].sum(), p=own / own.sum()) for k, own in enumerate(rates)]
    )
    starts = np.r_[0, depths.cumsum()].astype(np.int32)
    X = sparse.csr_array((np.ones(len(genes), np.float32), genes.astype(np.int32), starts), (n, p))
    X.sum_duplicates()
    order = rng.permutation(n)
    return X[order], y[order]


def cells(options):
    """The goal is under twice the time of PCA(50), under 2 GB beside X, and no more errors."""
    X, y = make_cells(options.cells + 5000)
    (X, new), (y, truth) = (X[5000:], X[:5000]), (y[5000:], y[:5000])
    rows, models = [], {"SDR()": SDR()}
    if options.peers:
        models["PCA(50)"] = PCA(50, random_state=0)
        models["PCA(50) of logs"] = make_pipeline(Preparer(counts="log"), PCA(50, random_state=0))
    for name, model in models.items():
        _, spent = timed(model.fit, X, y)
        rule = LinearDiscriminantAnalysis().fit(scores := model.transform(X), y)
        found = {"error": 1 - rule.score(model.transform(new), truth), "kept": scores.shape[1]}
        peak = peak_bytes(lambda model=model: model.fit(X, y))
        rows.append({"model": name, **found, **spent, "GB": peak / 1e9})
    show(f"Sparse counts, {len(y):,} x {X.shape[1]:,}, {X.nnz / np.prod(X.shape):.1%} filled", rows)


def make_bursts(n=400, p=500):
    """Return overdispersed counts of four cell types, in which a tenth of the genes differ."""
    rng = np.random.default_rng(0)
    y, changes = rng.integers(4, size=n), rng.lognormal(0, 0.7, (4, p)) ** (np.arange(p) < p / 10)
    rates = rng.lognormal(-1, 2, p) * changes[y] * rng.lognormal(0, 0.7, (n, 1))
    return rng.poisson(rates * rng.exponential(size=(n, p))), y


def counts(options):
    """What each form of the counts gives, and how many rows have each of the 12 heaviest."""
    studies = {
        "twins": read_classes("counts/twins.csv.gz"),
        "cells": make_bursts(),
    }
    forms = {"as they are": None, "log": Preparer(counts="log"), "clr": Preparer(counts="clr")}
    rows = []
    for study, (X, y) in studies.items():
        for name, prepare in (forms | {"auto": "auto"}).items():
            for train, test in FOUR_FOLDS.split(X, y):
                model = SDR(prepare=prepare).fit(X[train], y[train])
                heaviest = np.argsort(-np.abs(model.components_[0]) * model.scale_)[:12]
                sources = heaviest if prepare is None else model.prepare_.sources_[heaviest]
                seen = (X[train][:, sources] > 0).sum(axis=0)
                chances = model.predict_proba(X[test])[y[test][:, None] == model.classes_]
                found = {"error": 1 - model.score(X[test], y[test])}
                found |= {"log_loss": -np.log(chances).mean(), "fewest rows": seen.min()}
                rows.append(
                    {"study": study, "model": name, **found, "median rows": np.median(seen)}
                )
    show("Counts", means_of(rows))


if __name__ == "__main__":
    every = signature, cohorts, baseline, survival, batches, cells, transfer, counts
    sections = {own.__name__: own for own in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=", ".join(sections))
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    parser.add_argument("--cells", type=int, default=100_000)
    parser.add_argument("--draws", type=int, default=20)
    options = parser.parse_args()
    if unknown := set(options.sections) - set(sections):
        parser.error(f"no such section: {', '.join(unknown)}")
    warnings.simplefilter("ignore")
    describe_machine()
    for name in options.sections or sections:
        sections[name](options)
