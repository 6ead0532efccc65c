"""How well two-dimensional pictures of many classes place new rows, with and without SDR first.

Usage: python run.py bench embedding. It needs umap-learn, and reads its tables from ../shared.
A picture is fitted to two thirds of the rows. Each other row is then placed in it, and given the
class of its ten nearest training rows there.
"""

import warnings
from pathlib import Path

import pandas as pd
from harness import show
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from umap import UMAP

from ordsdr import SDR

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
FILES = ("vowel.csv", "suite/classes_segment.csv.gz", "khan.csv.gz")


def tables():
    yield "digits", *load_digits(return_X_y=True)
    for name in FILES:
        table = pd.read_csv(DATA / name)
        yield (
            name,
            table.drop(columns="target").select_dtypes("number"),
            table["target"].factorize()[0],
        )


def accuracies(X, y):
    umap = UMAP(random_state=0, n_jobs=1)
    pictures = {
        "supervised UMAP": make_pipeline(StandardScaler(), umap),
        "SDR(2)": SDR(2, response="categorical"),
        "SDR(), then supervised UMAP": make_pipeline(SDR(response="categorical"), clone(umap)),
    }
    train, new, known, truth = train_test_split(X, y, test_size=1 / 3, stratify=y, random_state=0)
    for name, picture in pictures.items():
        neighbours = KNeighborsClassifier(10).fit(picture.fit_transform(train, known), known)
        yield name, neighbours.score(picture.transform(new), truth)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows = [{"table": name, **dict(accuracies(X, y))} for name, X, y in tables()]
    show("Accuracy on new rows, from their neighbours in the picture", rows)
