"""The shapes that are hardest to fit fast: square, wide, sparse, very long, and many classes.

These are sections of speed.py.
"""

from functools import partial

import numpy as np
from harness import floor_time, make_counts, make_data, peak_bytes, seconds, show
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression

from ordsdr import DR, IRE, MAVE, SAVE, SIR, SIR2, SSDR, OrderedPCA


def fit_time(model, X, y):
    return seconds(partial(model.fit, X, y), 2)


def two_directions():
    rows = []
    for n, p in [(2000, 2000), (500, 50_000)]:
        X, y = make_data(n, p, 3)
        floor, methods = floor_time(X), (SIR, OrderedPCA, SAVE, SIR2, DR, SSDR)
        ratios = {Method.__name__: fit_time(Method(2), X, y) / floor for Method in methods}
        rows.append({"shape": f"{n} x {p}", "floor s": floor, **ratios})
    show("Two directions, three classes: fit time over the floor", rows)


def square():
    rows, lda = [], LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    for n, p in [(1000, 1000), (2000, 2000), (4000, 1000), (4000, 3000), (1000, 4000)]:
        X, y = make_data(n, p, 3)
        ours = fit_time(SIR(2), X, y)
        ratio = fit_time(lda, X, y) / ours
        rows.append({"shape": f"{n} x {p}", "SIR seconds": ours, "LDA / SIR": ratio})
    show("Three classes, against shrunk LDA", rows)


def against(title, X, y, *pairs):
    rows = []
    for model, peer in pairs:
        ours = fit_time(model, X, y)
        ratio = fit_time(peer, X, y) / ours
        rows.append({"method": model, "seconds": ours, "peer": peer, "peer / ours": ratio})
    show(title, rows)


def sparse():
    pairs = (OrderedPCA(50), PCA(50)), (SIR(), LogisticRegression())
    against(
        "Sparse 30,000 x 8,000 at 3%, eight classes", *make_counts(30_000, 8000, 240, 8), *pairs
    )


def local():
    against("200,000 x 40", *make_data(200_000, 40), (MAVE(2), HistGradientBoostingRegressor()))


def many_classes():
    rows = []
    for model, counts in [
        (IRE(), (50, 100, 200)),
        (MAVE(), (50, 100, 200)),
        (DR("auto"), (250, 500)),
    ]:
        for count in counts:
            rng, y = np.random.default_rng(0), np.arange(10_000) % count
            X = rng.normal(size=(10_000, 20))
            X[:, :3] += 2 * rng.normal(size=(count, 3))[y]
            fit = partial(model.set_params(response="categorical").fit, X, y)
            cost = {"seconds": seconds(fit, 0), "peak MB": peak_bytes(fit) / 1e6}
            rows.append({"method": type(model).__name__, "classes": count, **cost})
    show("10,000 x 20, with the dimension chosen on held-out rows", rows)


SHAPES = two_directions, square, sparse, local, many_classes
