"""Arrays of other libraries are read on their own device."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ordsdr import DR, SIR, SSDR, OrderedPCA
from ordsdr.core.data.matrices import DeviceRows


@pytest.fixture(params=["array_api_strict", "torch", "cupy"])
def library(request):
    """Functions that move an array to the library's device and back."""
    xp = pytest.importorskip(request.param)
    if request.param == "array_api_strict":
        cpu, other = xp.Device("CPU_DEVICE"), xp.Device("device1")
        return lambda a: xp.asarray(a, device=other), lambda a: np.asarray(a.to_device(cpu))
    if request.param == "torch":
        device = "cuda" if xp.cuda.is_available() else "cpu"
        return lambda a: xp.asarray(a, device=device), lambda a: a.cpu().numpy()
    return xp.asarray, xp.asnumpy


@pytest.mark.parametrize("Method", [SIR, DR, SSDR, OrderedPCA])
@pytest.mark.parametrize("shape", [(6000, 6), (30, 50)])
def test_a_device_gives_the_numpy_answer(Method, shape, library, rng):
    put, get = library
    X = (rng.normal(size=shape) + 500).astype(np.float32)
    y, weights = X[:, 0] + rng.normal(size=len(X)), rng.uniform(1, 2, len(X))
    scores = Method(1).fit(put(X), put(y), put(weights)).transform(put(X))
    assert scores.device == put(X).device
    assert_allclose(get(scores), Method(1).fit(X, y, weights).transform(X), atol=1e-8)


def test_tall_rows_never_leave_the_device(library, rng, monkeypatch):
    put, get = library
    X = rng.normal(size=(500, 4))
    on_device = put(X.copy())
    monkeypatch.setattr(DeviceRows, "__getitem__", None)
    model = DR().partial_fit(on_device, X[:, 0] > 0)
    assert_allclose(model.directions_, DR().fit(on_device, X[:, 0] > 0).directions_, atol=1e-10)
    assert_allclose(get(on_device), X, rtol=0)


def test_a_gap_names_its_column(library, rng):
    X = rng.normal(size=(50, 4))
    model = SIR().fit(X, X[:, 0])
    X[3, 2] = np.nan
    for call in (model.transform, lambda rows: SIR().fit(rows, X[:, 0])):
        with pytest.raises(ValueError, match=r"column 2\."):
            call(library[0](X))
