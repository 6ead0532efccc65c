"""Recognise the methods that have theory of their own, by the function that solves them."""

from functools import partial
from typing import Any

from ordsdr.core.coordinates.shrunk import Method
from ordsdr.core.methods.forward.phd import solve_phd
from ordsdr.core.methods.inverse.ire import solve_ire
from ordsdr.core.methods.inverse.kernels import dr_kernel, save_kernel, sir2_kernel
from ordsdr.core.methods.inverse.partial import solve_unpooled
from ordsdr.core.methods.inverse.ridge import solve_with_ridge
from ordsdr.core.methods.inverse.solvers import solve_kernel, solve_sir

_FAMILIES: dict[Any, str] = {
    solve_sir: "sir",
    save_kernel: "save",
    sir2_kernel: "sir2",
    dr_kernel: "dr",
    solve_ire: "ire",
    solve_with_ridge: "ridge",
}


def family_of(method: Method) -> str | None:
    """Name the method's kernel, or return None for one that is only ever refitted."""
    solve: Any = method.solve
    if solve is solve_sir and method.inverts == "nothing":
        return "lasso"
    if isinstance(solve, partial):
        if solve.func is solve_phd:
            return "phd" if solve.keywords["residuals"] else "phd-response"
        if solve.func is solve_unpooled:
            return "sir-unpooled" if method.sees == "means" else "save-unpooled"
        solve = solve.args[0] if solve.func is solve_kernel else solve.func
    return next((name for known, name in _FAMILIES.items() if known is solve), None)
