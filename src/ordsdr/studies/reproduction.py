"""Every published study by name."""

from collections.abc import Callable, Iterable

from ordsdr.errors import InputError, Setting
from ordsdr.studies.applications import Folder, Table, boston, example, glioma, leukaemia, load
from ordsdr.studies.designs import DESIGNS, RegressionDesign
from ordsdr.studies.outcome import Outcome, Replication, beside_published
from ordsdr.studies.runner import cross_validate, simulate

_APPLICATIONS: dict[str, Callable[..., Outcome]] = {
    "example": example,
    "leukaemia": leukaemia,
    "boston": boston,
    "glioma": glioma,
}
_FILES = {
    "leukaemia": ("golub_train", "golub_test"),
    **{name: (name,) for name in ("boston", "glioma", "breast_cancer", "divorce", "crx", "yeast")},
    **{f"ssdr_{name}": (name,) for name in ("breast_cancer", "divorce", "penguins")},
}
STUDIES = (*DESIGNS, *_FILES)
"""The names that :func:`reproduce` takes."""

_GROUPS = {
    "simulations": tuple(DESIGNS),
    "ordering": tuple(name for name in DESIGNS if not name.startswith("config")),
    "companion": tuple(name for name in DESIGNS if name.startswith("config")),
    "real": tuple(_FILES),
    "all": STUDIES,
}
_NAMES = {name.lower(): (name,) for name in STUDIES} | _GROUPS | {"leukemia": ("leukaemia",)}


def expand(names: Iterable[str]) -> list[str]:
    """Return the studies that names of studies and groups stand for, each once."""
    studies: list[str] = []
    for name in names:
        if (found := _NAMES.get(name.lower().replace("-", "_"))) is None:
            raise ValueError(
                f"There is no study {name!r}. The studies are {', '.join(STUDIES)}; "
                f"the groups are {', '.join(_GROUPS)}."
            )
        studies += found
    return list(dict.fromkeys(studies))


def load_tables(study: str, data: Folder | None) -> list[Table]:
    """Read the data sets that a study needs."""
    names = _FILES.get(study, ())
    if not names:
        return []
    if data is None:
        files = " and ".join(f"{name}.csv" for name in names)
        raise InputError(
            f"The study {study} needs data. Give the folder of {files} as ", Setting("data"), "."
        )
    return [load(data, name) for name in names]


def reproduce(
    study: str,
    *,
    data: Folder | None = None,
    replicates: int | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = -1,
) -> Outcome:
    """Run one published study with its own methods, and compare with the published figures.

    Parameters
    ----------
    study : str
        One of :data:`STUDIES`.
    data : path, optional
        The folder of prepared files, for the studies of real data.
    replicates : int, optional
        Draws, repeats, splits or resamples: by default 100, and 200 for Boston. The papers use
        1,000. The leukaemia study is always one fit.
    random_state, n_jobs
        As for :func:`simulate`.

    Returns
    -------
    Outcome
        With ``table``, the comparison, and ``scores``, every replicate.

    Examples
    --------
    >>> from ordsdr.studies import reproduce
    >>> reproduce("example", replicates=20).table["verdict"].unique().tolist()
    ['agree']
    """
    study, *others = expand([study])
    if others:
        raise ValueError(f"reproduce runs one study at a time, such as {study!r} of that group.")
    tables = load_tables(study, data)
    if replicates is None:
        replicates = 200 if study == "boston" else 100
    run = Replication(replicates, random_state, n_jobs)
    if study in _APPLICATIONS:
        return _APPLICATIONS[study](run, *tables)
    if tables:
        scores = cross_validate(*tables[0], name=study, **vars(run))
    else:
        scores = simulate(study, **vars(run))
    table = beside_published(scores)
    measure = "distance" if isinstance(DESIGNS.get(study), RegressionDesign) else "error"
    table.insert(table.columns.get_loc("replicates"), "measure", measure)
    return Outcome(table, scores)
