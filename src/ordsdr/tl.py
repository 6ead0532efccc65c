"""Tools for AnnData, in scanpy's manner. They use the object given, and import no anndata."""

from dataclasses import replace
from itertools import compress, product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.matrices import require_in_memory
from ordsdr.core.data.sample import is_whole
from ordsdr.errors import InputError, ReadingWarning, held_warnings, warn
from ordsdr.estimators.tuned.base import TunedFit
from ordsdr.estimators.tuned.sdr import SDR
from ordsdr.estimators.validation.features import check_rows
from ordsdr.evaluation.assessment import Assessment
from ordsdr.io.formats.single_cell import features_of
from ordsdr.preparation import Preparer, read_columns
from ordsdr.preparation.frames import sparse_frame
from ordsdr.preparation.options import group_codes, group_column
from ordsdr.preparation.roles import names_identifier
from ordsdr.wording import quoted, quoted_list

__all__ = ["sdr", "to_frame", "transfer"]

_UNUSUAL_SHARE = 0.03  # of the reference's own cells, by their distance from their type


def to_frame(
    adata: Any, layer: str | None = None, *, obs: Any = None, cells: Any = None
) -> pd.DataFrame:
    """Return the cells as a table with a column for each gene, sparse if the matrix is.

    Any fit, plot or report that is given this table knows the genes by name: by their symbols if
    ``adata.var`` has them. Hashtags and antibodies, by ``var["feature_types"]``, are left out.

    Parameters
    ----------
    adata : AnnData
        In memory.
    layer : str, optional
        Read in place of ``adata.X``.
    obs : str or list of str, optional
        Columns of ``adata.obs`` to add after the genes, as ``adjust`` needs.
    cells : array-like of bool, optional
        The cells to take. That is far quicker than taking rows of a large sparse table.

    Examples
    --------
    >>> import numpy as np
    >>> from anndata import AnnData
    >>> import ordsdr
    >>> ordsdr.tl.to_frame(AnnData(np.eye(3), var={"var_names": ["CD4", "CD8A", "LYZ"]})).columns[2]
    'LYZ'
    """
    X, (genes, is_gene) = _matrix(adata, layer), features_of(adata.var)
    if not is_gene.all():
        X, genes = X[:, is_gene], list(compress(genes, is_gene))
    rows = slice(None) if cells is None else np.asarray(cells)
    names = adata.obs_names[rows]
    if cells is not None:  # a slice would copy a sparse matrix
        X = X[rows]
    if sparse.issparse(X):
        frame = sparse_frame(X, names, genes)
    else:
        frame = pd.DataFrame(np.asarray(X), names, genes, copy=False)
    if obs is None or not np.size(obs):
        return frame
    beside = (_entry(adata, "obs", name).iloc[rows] for name in np.ravel(obs).tolist())
    return pd.concat([frame, *beside], axis=1)


def sdr(
    adata: Any,
    key: str,
    *,
    layer: str | None = None,
    groups: str | None = None,
    model: TunedFit | None = None,
    held_out: bool | None = None,
    key_added: str = "sdr",
    copy: bool = False,
    **settings: Any,
) -> Any:
    """Embed the cells along the few directions that keep the most about ``adata.obs[key]``.

    This writes the scores to ``obsm["X_sdr"]``, the genes' weights to ``varm["sdr"]``, and the
    settings, held-out results and genes that matter to ``uns["sdr"]``.

    Parameters
    ----------
    adata : AnnData
        Dense or sparse. Whole numbers from 0 are taken as raw counts, for which ``prepare="auto"``
        is replaced by ``Preparer(counts="log")``.
    key : str
        A column of ``adata.obs``. Cells in which it is missing are embedded, but not fitted.
    layer : str, optional
        Read in place of ``adata.X``.
    groups : str, optional
        A column of ``adata.obs`` whose cells are held out together. By default, one that is named
        as people are, such as ``donor`` or ``patient_id``.
    model : tuned fit, optional
        Fitted in place, so that it can then predict, or be plotted or saved. By default ``SDR()``.
    held_out : bool, optional
        Whether each cell is embedded by a fit that has not seen it, which takes five more fits.
        By default it is wherever a fit would overfit: with under ten cells a gene, or with a label
        that all the cells of a donor share.
    key_added : str, default="sdr"
        Takes the place of ``sdr`` in the three names.
    copy : bool, default=False
        Whether to return a copy with the results, and leave ``adata`` as it is.
    **settings
        Of the model, such as ``n_components`` or ``max_features``. ``adjust`` and ``baseline``
        name columns of ``adata.obs``.

    Examples
    --------
    >>> import numpy as np
    >>> from anndata import AnnData
    >>> import ordsdr
    >>> kinds = np.arange(120) % 3
    >>> counts = np.random.default_rng(0).poisson(1 + 6 * np.eye(8)[kinds])
    >>> adata = AnnData(counts, obs={"cell_type": np.array(["B", "T", "NK"])[kinds]})
    >>> ordsdr.tl.sdr(adata, "cell_type", n_components=2)
    >>> adata.obsm["X_sdr"].shape, adata.varm["sdr"].shape
    ((120, 2), (8, 2))
    """
    model = _configured(model, settings, _matrix(adata, layer))
    y, known, groups, donors = _labels(adata, key, groups, _beside(model))
    rows = to_frame(adata, layer, obs=_beside(model), cells=known)
    model.fit(rows, y, groups=donors)

    assessment = Assessment(model, rows, y, groups=donors)
    if held_out is None:  # a label of donors has only as many examples as there are donors
        is_of_donors = donors is not None and y.groupby(donors).nunique().max() == 1
        held_out = bool(is_of_donors) or assessment.out_of_fold
    scores = np.empty((adata.n_obs, model.n_components_))
    scores[known] = assessment.scores_in(0, held_out)
    if not known.all():
        scores[~known] = model.transform(to_frame(adata, layer, obs=_beside(model), cells=~known))
    columns, genes = assessment.leading.weights, assessment.leading.ranked()
    loadings = np.zeros((rows.shape[1], model.n_components_))
    loadings[np.unique(columns.sources)] = columns.merged()[0].T
    high_in = assessment.leading.high_in[columns.heaviest(genes.index)]

    is_gene = features_of(adata.var)[1]
    weights = np.zeros((adata.n_vars, model.n_components_))
    weights[is_gene] = loadings[: is_gene.sum()]

    adata = adata.copy() if copy else adata
    adata.obsm[f"X_{key_added}"], adata.varm[key_added] = scores, weights
    params = {"key": key, "layer": layer, "groups": groups, "held_out": held_out}
    adata.uns[key_added] = {
        "params": {name: value for name, value in params.items() if value is not None},
        **_findings(model),
        "genes": {
            "names": np.array(genes["column"], object),
            "high_in": np.array(list(map(str, high_in)), object),
            "importance": genes["importance"].to_numpy(),
        },
    }
    return adata if copy else None


def transfer(
    query: Any,
    reference: Any,
    key: str,
    *,
    layer: str | None = None,
    groups: str | None = None,
    model: TunedFit | None = None,
    key_added: str = "sdr",
    copy: bool = False,
    **settings: Any,
) -> Any:
    """Carry ``reference.obs[key]`` over to the query, by a fit to the genes that both have.

    This writes the query's scores to ``obsm["X_sdr"]`` and its labels to ``obs[key]``. A cell that
    is unlike those of the reference gets a label too, and True in ``obs[key + "_outside"]``. For
    classes, ``obs[key + "_probability"]`` is that of the label.

    Parameters
    ----------
    query, reference : AnnData
        Both of raw counts, or both normalised in the same way. Genes are matched by their symbols
        or by ``var_names``, whichever matches more.
    key : str
        A column of ``reference.obs``.
    layer : str, optional
        Read in place of ``X`` from both.
    groups, model, key_added, copy, **settings
        As in :func:`sdr`. The groups are the reference's, and the copy is of the query.

    Examples
    --------
    >>> import numpy as np
    >>> from anndata import AnnData
    >>> import ordsdr
    >>> kinds = np.arange(200) % 2
    >>> counts = np.random.default_rng(0).poisson(5 + 40 * np.eye(8)[kinds])
    >>> cells = AnnData(counts, obs={"cell_type": np.array(["B", "T"])[kinds]})
    >>> query = AnnData(counts[-4:, :6])
    >>> ordsdr.tl.transfer(query, cells[:-4], "cell_type")
    >>> query.obs["cell_type"].tolist()
    ['B', 'T', 'B', 'T']
    """
    ours, theirs = _matrix(reference, layer), _matrix(query, layer)
    if _holds_counts(ours) != _holds_counts(theirs):
        raw = "reference" if _holds_counts(ours) else "query"
        raise InputError(f"Only the {raw} holds raw counts. Give counts for both, as with layer=.")
    model = _configured(model, settings, ours)
    beside, (old, new) = _beside(model), _shared_genes(reference, query)
    y, known, _, donors = _labels(reference, key, groups, beside)
    rows = to_frame(reference[:, old], layer, obs=beside, cells=known)
    model.fit(rows, y, groups=donors)

    cells = to_frame(query[:, new], layer, obs=beside).set_axis(rows.columns, axis="columns")
    scores, is_outside = model.transform(cells), model.novelty(cells)["outside"].to_numpy()
    with held_warnings():  # transform has given them
        results = {key: model.predict(cells), f"{key}_outside": is_outside}
        if model.labels_ is not None:
            is_ordered = isinstance(y.dtype, pd.CategoricalDtype) and y.dtype.ordered
            results[key] = pd.Categorical(results[key], model.labels_, is_ordered)
            results[f"{key}_probability"] = model.predict_proba(cells).max(axis=1)
            codes = pd.Index(model.labels_).get_indexer(y)
            old_cells, new_cells = (_genes_prepared(model, own, len(old)) for own in (rows, cells))
            is_unlike = _unlike_any_type(old_cells, codes, new_cells)
            results[f"{key}_outside"] = is_outside | is_unlike
    query = query.copy() if copy else query
    query.obsm[f"X_{key_added}"] = np.asarray(scores)
    for name, values in results.items():
        query.obs[name] = values
    query.uns[key_added] = {"n_genes": len(old), **_findings(model)}
    return query if copy else None


def _shared_genes(*studies: Any) -> tuple[IntArray, IntArray]:
    """Return the places in two studies of each gene that both have exactly once."""
    spellings = []
    for study in studies:
        symbols, is_gene = features_of(study.var)
        places = np.flatnonzero(is_gene)
        found = (pd.Series(places, pd.Index(own)[places]) for own in (symbols, study.var_names))
        spellings.append([own[~own.index.duplicated(keep=False)] for own in found])
    pairs = (ours.align(theirs, "inner") for ours, theirs in product(*spellings))
    old, new = max(pairs, key=lambda pair: len(pair[0]))
    if old.empty:
        ours, theirs = (quoted_list(own[0].index, 3) for own in spellings)
        raise InputError(f"No gene is shared: the reference has {ours}, and the query {theirs}.")
    return old.to_numpy(), new.to_numpy()


def _genes_prepared(model: TunedFit, cells: pd.DataFrame, n_genes: int) -> sparse.csr_array:
    """Return all the genes as the model scales them, whether or not it uses them."""
    if (preparer := model.prepare_) is None:
        return sparse.csr_array(check_rows(None, cells))
    prepared = replace(preparer.preparation_, ramps=None, reliance=None)
    X = sparse.csr_array(prepared.apply(prepared.read(cells)))
    return X[:, prepared.sources < n_genes]


def _unlike_any_type(
    reference: sparse.csr_array, types: IntArray, query: sparse.csr_array
) -> NDArray[np.bool_]:
    """Flag the cells that lie further from the nearest type than nearly all its own cells do.

    ``novelty`` sees only the genes that tell the known types apart, and one region for them all. A
    new type has markers of its own. Distances allow for a cell's depth, by the genes that it shows.
    """
    members = sparse.csr_array((np.ones(len(types)), (types, np.arange(len(types)))))
    sizes = members.sum(axis=1)
    means = (members @ reference).toarray() / sizes[:, None]
    variances = (reference.power(2).mean(axis=0) - reference.mean(axis=0) ** 2).clip(0)
    weights = (np.sqrt(variances) + np.sqrt(variances.mean()) / 3) ** -2  # scarce genes count less

    def measured(X: sparse.csr_array, codes: IntArray | None) -> tuple[FloatArray, IntArray]:
        excess = means**2 @ weights - 2 * (X @ (means * weights).T)
        codes = excess.argmin(axis=1) if codes is None else codes
        squares = X.power(2) @ weights + excess[np.arange(len(codes)), codes]
        return np.log(np.c_[squares, np.diff(X.indptr)].clip([1e-9, 1])), codes

    (old, _), (new, nearest) = measured(reference, types), measured(query, None)
    old[:, 0] -= 2 * np.log1p(-1 / sizes.clip(2))[types]  # as if each were left out of its mean
    usual = pd.DataFrame(old).groupby(types).median().to_numpy()
    old, new = old - usual[types], new - usual[nearest]
    slope = old[:, 0] @ old[:, 1] / (old[:, 1] @ old[:, 1] or 1.0)
    return new @ [1, -slope] > np.quantile(old @ [1, -slope], 1 - _UNUSUAL_SHARE)


def _findings(model: TunedFit) -> dict[str, Any]:
    summary = {name: str(value) for name, value in model.summary().attrs.items()}
    return {"summary": summary, "has_signal": model.has_signal_}


def _configured(model: TunedFit | None, settings: dict[str, Any], X: Any) -> TunedFit:
    model = (SDR() if model is None else model).set_params(**settings)
    if model.prepare == "auto" and _holds_counts(X):
        model.set_params(prepare=Preparer(counts="log"))  # or depth would stretch the clusters
    return model


def _beside(model: TunedFit) -> list[str]:
    """List the columns of ``obs`` that a model takes beside the genes."""
    named = (own for own in (model.adjust, model.baseline) if own is not None)
    return [name for own in named for name in np.ravel(own).tolist()]


def _labels(
    adata: Any, key: str, groups: str | None, beside: list[str]
) -> tuple[pd.Series, NDArray[np.bool_], str | None, IntArray | None]:
    """Return the labels, which cells have one, and the name and codes of those cells' donors."""
    y = _entry(adata, "obs", key)
    known = y.notna().to_numpy()
    names = [own for own in adata.obs if names_identifier(str(own)) and own not in (key, *beside)]
    if groups is None and names:
        people = read_columns(adata.obs.loc[known, names].astype("category"))
        if (position := group_column(people)) is not None:
            groups = names[position]
            warn(ReadingWarning(f"Cells with the same {quoted(groups)} are held out together."), 3)
    if groups is None:
        return y[known], known, None, None
    donors = _entry(adata, "obs", groups)[known].astype("category")
    return y[known], known, groups, group_codes(read_columns(donors.to_frame()), 0)


def _matrix(adata: Any, layer: str | None) -> Any:
    if not hasattr(adata, "var_names"):
        raise InputError(f"This takes an AnnData, not a {type(adata).__name__}. Use SDR().fit.")
    if adata.isbacked:
        raise InputError("This AnnData is backed by a file. Pass adata.to_memory().")
    X = adata.X if layer is None else _entry(adata, "layers", layer)
    if X is None:
        raise InputError(
            f"adata.X is empty. Name one of the layers: {quoted_list(list(adata.layers))}."
        )
    require_in_memory(X)
    return X


def _holds_counts(X: Any) -> bool:
    values = X.data if sparse.issparse(X) else np.asarray(X)
    return bool(values.min(initial=0) >= 0 and is_whole(values))


def _entry(adata: Any, part: str, name: str) -> Any:
    entries = getattr(adata, part)
    if name not in entries:
        names = [key for key in entries if key is not None]  # newer AnnData lists X under None
        found = quoted_list(names) or "nothing"
        raise InputError(f"adata.{part} has no {quoted_list([name])}. It has {found}.")
    return entries[name]
