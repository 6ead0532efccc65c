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
    # Only indices are allowed, which select on the device; a slice or a row would be copied back.
    monkeypatch.setattr(DeviceRows, "__getitem__", lambda X, rows: DeviceRows(X.gather(rows[:])))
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


def test_groups_may_lie_on_the_device(library, rng):
    put, X, groups = library[0], rng.normal(size=(200, 3)), np.arange(200) // 5
    model = SIR("auto").fit(put(X), put(X[:, 0]), groups=put(groups))
    assert model.cv_results_.equals(SIR("auto").fit(X, X[:, 0], groups=groups).cv_results_)


def test_a_device_without_float64_is_read_on_the_host(rng):
    xp, X = pytest.importorskip("array_api_strict"), rng.normal(size=(200, 3)).astype(np.float32)
    rows = xp.asarray(X, device=xp.Device("no_float64"))
    assert_allclose(DR().fit_transform(rows, rows[:, 0]), DR().fit_transform(X, X[:, 0]))


@pytest.mark.parametrize("n_components", [1, "auto"])
@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
def test_short_tensors_that_need_gradients_give_the_float64_answer(dtype, n_components, rng):
    torch = pytest.importorskip("torch")
    X = torch.tensor(rng.normal(size=(200, 3)), dtype=getattr(torch, dtype), requires_grad=True)
    plain = X.detach().double().numpy()
    expected = SIR(n_components).fit(plain, plain[:, 0], plain[:, 1] ** 0).transform(plain)
    scores = SIR(n_components).fit(X, X[:, 0], X[:, 1] ** 0).transform(X)
    assert_allclose(scores.numpy(), expected, atol=1e-8)
