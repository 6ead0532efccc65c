"""Which columns name rows or people rather than measure them, and which tables hold counts."""

import re
from enum import IntEnum

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import chdtri

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.preparation.text import Text

# These match a name's words, in lower case and with one space between them.
_PERSON = (
    "u?subj|subject|patient|donor|participant|respondent|person|individual|customer|client|user"
    "|employee|student|pupil|mouse|animal"
)
# Rows that share one of these are as alike as one person's.
_LIKE_PERSON = (
    f"{_PERSON}|pat|pt|cust|emp|member|child|mother|player|worker|driver|passenger|visitor|rat"
    "|sample|specimen|case|account|household|hh|family"
)
_NUMBER = "no|nr|num|number|#|code|key|ref"
_PEOPLE = re.compile(
    rf"{_PERSON}|(.* )?(({_PERSON}) ?({_NUMBER})|({_LIKE_PERSON}) ?(id( .*)?|identifier|name))"
    rf"|(id|name) (of )?({_LIKE_PERSON})|(study|test) ({_PERSON})|[pu]?id|mrn|ssn"
    r"|((first|last|full|sur) ?)?name"
)
_ID = re.compile(r"(.* )?(id|uuid|guid)|id [^0-9].*|(record|row|order)id")
_ROW = re.compile(rf"((index|row|sample|case|obs|record|serial|order|{_NUMBER}) ?)*")
_TIME = re.compile(
    r"[tx]|x [0-9]+|.*(time|hour|day|week|month|year|period|age|trend|step|rank|dose).*"
)
INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__|\.\.\.1|rownames|")
# The tallies of unassigned reads from HTSeq and STAR, and MaxQuant's decoys and contaminants.
NOT_GENES = re.compile(
    r"(X?__)?(no_feature|too_low_aQual|not_aligned|alignment_not_unique)|X?__ambiguous"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)|(REV|CON)__.+"
)
_NO_NAME = ("0", "column_1")
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.[A-Za-z]{2,}")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|[0-9]+|#")
# Of the thousands of names in a table of genes, most have a digit and need no closer look.
_PLAIN_NAME = re.compile(r"(?!.*(?i:id|named|index)|\.)\D*[0-9].*")

FEWEST_GROUPS = 5
_SERIAL_NUMBER = 10**5
_NEARLY_ALL = 0.9
_FEWEST_ROWS = 20
# Fewer columns than this are separate measurements, whose sum means nothing.
FEWEST_COUNT_COLUMNS = 30


class Role(IntEnum):
    """The part that a column plays, unless the user says otherwise."""

    PREDICTOR = 0
    IDENTIFIER = 1
    PEOPLE = 2
    NO_GENE = 3


def words_of(name: str) -> str:
    """Spell ``PatientID``, ``patient_id`` and ``Patient Id.`` alike."""
    return " ".join(_WORD.findall(name)).lower()


def names_people(name: str) -> bool:
    """Say whether a name is like ``subject#`` or ``donor_id``, and not like ``donor_age``."""
    return not _PLAIN_NAME.fullmatch(name) and bool(_PEOPLE.fullmatch(words_of(name)))


def names_identifier(name: str) -> bool:
    """Say whether a name is that of people, of rows, or of the identifier of anything."""
    if _PLAIN_NAME.fullmatch(name):
        return False
    words = words_of(name)
    is_named = _PEOPLE.fullmatch(words) or _ID.fullmatch(words) or _ROW.fullmatch(words)
    return bool(INDEX_NAME.fullmatch(name) or (words and is_named))


def role_of_text(name: str, text: Text) -> Role:
    """Find the people. Other text that names rows needs no role, as its levels are all rare."""
    glance = text.levels[:100]
    if INDEX_NAME.fullmatch(name):
        return Role.IDENTIFIER
    if 2 * sum(bool(_EMAIL.fullmatch(level)) for level in glance) > len(glance):
        return Role.PEOPLE
    has_digits = any(re.search("[0-9]", level) for level in glance)
    return _role_by_name(name, len(text.levels), len(text.codes), 3 if has_digits else 5)


def role_of_numbers(name: str, values: FloatArray, numbers_rows: bool, is_serial: bool) -> Role:
    """Find the whole numbers that are named as identifiers, or that number the rows."""
    distinct, words = np.unique(values[np.isfinite(values)]), words_of(name)
    if INDEX_NAME.fullmatch(name):
        return Role.IDENTIFIER
    if not len(distinct) or (distinct != distinct.round()).any():
        return Role.PREDICTOR
    if role := _role_by_name(name, len(distinct), len(values), 3):
        return role
    is_named = (words and _ROW.fullmatch(words)) or (is_serial and name in _NO_NAME)
    is_distinct = len(distinct) >= _NEARLY_ALL * len(values)
    return Role.IDENTIFIER if is_distinct and (is_named or numbers_rows) else Role.PREDICTOR


def _role_by_name(name: str, n_values: int, n_rows: int, fewest_people: int) -> Role:
    if names_people(name):
        return Role.PEOPLE if n_values >= fewest_people else Role.PREDICTOR
    is_rare = n_values > 2 and n_rows < FEWEST_GROUPS * n_values
    return Role.IDENTIFIER if is_rare and names_levels(name) else Role.PREDICTOR


def names_levels(name: str) -> bool:
    """Say whether a name is like ``store_id``, whose numbers are no quantity."""
    return bool(_ID.fullmatch(words_of(name)))


def row_numbers(
    names: NDArray[np.object_], X: FloatArray, low: FloatArray, high: FloatArray, index: pd.Index
) -> NDArray[np.bool_]:
    """Flag a column that runs from 0 or 1 to the last row, and is not named as a time.

    Several such columns are ranks. In a sample of a table's rows, it is their index that tells.
    """
    found = np.isin(low, (0, 1)) & (np.abs(high - len(X)) <= 1 + (1 - _NEARLY_ALL) * len(X))
    if index.dtype.kind == "i" and len(X) < _NEARLY_ALL * np.ptp(index):
        offset = low - index.min()  # a file's rows count from its first line
        for k in np.flatnonzero((high - low == np.ptp(index)) & (offset > -100) & (offset <= 1)):
            found[k] = np.ptp(X[:, k] - index.to_numpy()) == 0
    for k in np.flatnonzero(found):
        is_time = names[k] != "X" and _TIME.fullmatch(words_of(names[k]))  # R's name for them is X
        is_distinct = len(np.unique(X[:, k])) >= _NEARLY_ALL * len(X)
        found[k] = is_distinct and not (is_time or names_identifier(names[k]))
    return found & (len(X) >= _FEWEST_ROWS and found.sum() == 1)


def are_serial(low: FloatArray, high: FloatArray) -> NDArray[np.bool_]:
    """Flag the one column of large numbers in a table of small ones."""
    is_large = high >= _SERIAL_NUMBER
    return is_large & (is_large.sum() == 1) & (low >= high / 1000)


def whole_columns(X: Matrix, columns: IntArray) -> IntArray:
    """Return those of some columns that hold no fraction. A sparse matrix is judged as one."""
    if sparse.issparse(X):
        return columns if np.array_equal(X.data, np.floor(X.data), equal_nan=True) else columns[:0]
    for rows in X[:8], X:  # the first rows settle it for most measurements
        if len(columns):
            columns = columns[~np.greater(rows, np.floor(rows)).any(axis=0)[columns]]
    return columns


def are_counts(mean: FloatArray, variance: FloatArray, n_rows: int) -> bool:
    """Say whether whole columns that are never negative, with these moments, are counts.

    The means of counts span orders of magnitude, and counts vary at least as much as Poisson's.
    Years and ratings vary less, and so do flags, which never reach 2.
    """
    mean, variance = mean[mean > 0], variance[mean > 0]
    if len(mean) < FEWEST_COUNT_COLUMNS or n_rows < 2:
        return False
    rare, usual, common = np.quantile(mean, [0.05, 0.5, 0.95])
    least = min(chdtri(n_rows - 1, 0.999) / n_rows, 0.8)
    pairs = variance + mean**2 - mean  # E[x(x - 1)]: the squared mean for Poisson's, 0 for flags
    found, expected = (n_rows * own[mean < 0.5].sum() for own in (pairs, mean**2))
    are_flags = (pairs < 0.5 / n_rows).mean() > 0.75 or (expected > 20 and found < expected / 2)
    is_steady = variance < least * mean
    return bool(common >= max(10 * rare, 3 * usual) and is_steady.mean() < 0.1 and not are_flags)
