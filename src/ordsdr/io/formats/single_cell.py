"""Sparse counts and single cells: Matrix Market, 10x Genomics and AnnData files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ordsdr.io.held_tables import FrameTable, MatrixTable, gene_names
from ordsdr.io.table import ReadOptions, Table, text_table
from ordsdr.io.text.stored import StoredFile

Features = tuple[list[str], NDArray[np.bool_]]

_MAX_SIDE = 10_000_000
_GENE = "Gene Expression"
_SYMBOLS = ["gene_symbols", "gene_symbol", "symbol", "feature_name", "gene_name"]


def matrix_in(folder: Path) -> Path:
    """Find the one Matrix Market file in a 10x folder."""
    found = [*folder.glob("*.mtx"), *folder.glob("*.mtx.gz")]
    if len(found) != 1:
        raise ValueError(
            f"{folder} is a folder, and not one from 10x with a single matrix.mtx. "
            "Give the name of a file in it."
        )
    return found[0]


def read_matrix_market(file: StoredFile, options: ReadOptions) -> Table:
    """Read a sparse matrix, with the names of its cells and genes if 10x's files are beside it."""
    from scipy.io import mminfo, mmread
    from scipy.sparse import csr_array

    *shape, _, _, field, _ = mminfo(file.plain_path)
    if max(shape) > _MAX_SIDE or field == "complex":
        raise ValueError(f"it must hold real numbers, in at most {_MAX_SIDE:,} rows and columns.")
    matrix = mmread(file.plain_path, spmatrix=False)

    barcodes, genes = _beside(file, "barcodes"), _beside(file, "features") or _beside(file, "genes")
    if barcodes and genes:
        matrix = matrix.T if shape[1] == len(barcodes) else matrix
        ids, symbols = [row[0] for row in genes], [row[:2][-1] for row in genes]
        kinds = [row[2] for row in genes if len(row) > 2]
        cells = _samples(file, [row[0] for row in barcodes])
        return _cell_table(cells, *_features(ids, symbols, kinds), csr_array(matrix))
    is_turned = options.transpose or options.fitted.is_turned
    matrix = csr_array(matrix.T if is_turned else matrix)
    numbers = [[str(k + 1) for k in range(size)] for size in matrix.shape]
    table = MatrixTable(_samples(file, numbers[0]), [f"feature_{k}" for k in numbers[1]], matrix)
    table.names_samples, table.notation = False, replace(table.notation, is_turned=is_turned)
    table.notes.append(f"Read each {'column' if is_turned else 'row'} of the matrix as a sample.")
    return table


def _beside(file: StoredFile, part: str) -> list[list[str]]:
    """Read ``barcodes.tsv`` or the like, which shares any prefix with ``matrix.mtx``."""
    prefix = file.path.name.partition(".mtx")[0].removesuffix("matrix")
    for path in (file.path.with_name(prefix + part + end) for end in (".tsv.gz", ".tsv")):
        if path.is_file():
            with StoredFile(path, path.name, file.cleanup).open_text("utf-8-sig") as lines:
                return [line.strip().split("\t") for line in lines if line.strip()]
    return []


def _samples(file: StoredFile, cells: Sequence[str]) -> Table:
    return text_table(file.source, {"sample": cells})


def _features(ids: list[str], symbols: list[str], kinds: list[str]) -> Features:
    """Name the features, and tell the genes from any hashtags, antibodies or guides beside them."""
    is_gene = np.array(kinds) == _GENE if _GENE in kinds else np.ones(len(ids), bool)
    names = [s if is_gene[j] else f"{s}:{kinds[j].split(' ')[0]}" for j, s in enumerate(symbols)]
    return gene_names(ids, names), is_gene


def _cell_table(cells: Table, names: list[str], is_gene: NDArray[np.bool_], matrix: Any) -> Table:
    table = MatrixTable(cells, names, matrix)
    table.annotations |= {table.names[len(cells.names) + j] for j in np.flatnonzero(~is_gene)}
    return table


def read_hdf5(file: StoredFile, options: ReadOptions) -> Table:
    """Read an AnnData file's X, with obs as annotations, or Cell Ranger's matrix."""
    from scipy.sparse import csr_array, issparse

    try:
        import h5py
        from anndata.io import read_elem
    except ImportError:
        raise ValueError(
            "it is an HDF5 file, such as .h5ad, which needs the extra 'anndata'. "
            "Install it with: pip install anndata"
        ) from None
    try:
        with h5py.File(file.plain_path) as stored:
            # Cell Ranger 2 has a group for each genome, and later versions one for them all.
            groups = [name for name in stored if f"{name}/barcodes" in stored]
            if genomes := [stored[name] for name in groups if f"{name}/indptr" in stored]:
                return _cell_ranger(file, genomes)
            if not all(part in stored for part in ("X", "obs", "var")):
                raise ValueError(
                    "it is an HDF5 file, but neither from Cell Ranger nor AnnData's with an X."
                )
            X, obs, var = (read_elem(stored[part]) for part in ("X", "obs", "var"))
    except OSError as error:
        raise ValueError(f"it is cut short or damaged ({error}).") from None

    columns = [pl.Series("cell" if "sample" in obs else "sample", obs.index.tolist(), pl.String)]
    columns += [_from_pandas(obs[name]) for name in obs if name != columns[0].name]
    samples = FrameTable(file.source, pl.LazyFrame(columns), ReadOptions())
    return _cell_table(samples, *features_of(var), csr_array(X) if issparse(X) else X)


def features_of(var: Any) -> Features:
    """Name the rows of an AnnData's ``var``, by any symbols, and tell which are genes."""
    ids = var.index.astype(str).tolist()
    symbols = (var[n].astype(object).fillna("").map(str).tolist() for n in _SYMBOLS if n in var)
    kinds = list(map(str, var["feature_types"])) if "feature_types" in var else []
    return _features(ids, next(symbols, ids), kinds)


def _cell_ranger(file: StoredFile, genomes: list[Any]) -> Table:
    from scipy.sparse import csr_array

    if len(genomes) > 1:
        raise ValueError("it holds several genomes. Give the matrix folder of one of them.")
    group = genomes[0]

    def texts(*spellings: str) -> list[str]:
        return next((group[name].asstr()[:].tolist() for name in spellings if name in group), [])

    cells, ids = texts("barcodes"), texts("features/id", "genes")
    parts = tuple(group[part][:] for part in ("data", "indices", "indptr"))
    matrix = csr_array(parts, shape=(len(cells), len(ids)))
    matrix.check_format()
    symbols, kinds = texts("features/name", "gene_names"), texts("features/feature_type")
    return _cell_table(_samples(file, cells), *_features(ids, symbols, kinds), matrix)


def _from_pandas(cells: Any) -> pl.Series:
    """Convert a column, which `pl.from_pandas` does only with pyarrow."""
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iufb":
        return pl.Series(cells.name, cells.to_numpy())
    if cells.dtype.kind in "iuf":
        return pl.Series(cells.name, cells.to_numpy(float, na_value=np.nan))
    texts = cells.astype(str).astype(object).where(cells.notna(), None).tolist()
    is_ordered = getattr(cells.dtype, "ordered", False)
    dtype = pl.Enum(cells.cat.categories.astype(str).tolist()) if is_ordered else pl.String
    return pl.Series(cells.name, texts, dtype)
