"""Recognise the kernels that have theory of their own, by the function that computes them."""

from functools import partial
from typing import Any

from ordsdr.core.kernels import dr_kernel, save_kernel, sir2_kernel
from ordsdr.core.problem import Method
from ordsdr.core.solvers import solve_kernel, solve_sir

_KERNELS: dict[Any, str] = {
    solve_sir: "sir",
    save_kernel: "save",
    sir2_kernel: "sir2",
    dr_kernel: "dr",
}


def family_of(method: Method) -> str | None:
    """Name the method's kernel, or return None for one that is only ever refitted."""
    solve: Any = method.solve
    if isinstance(solve, partial):
        solve = solve.args[0] if solve.func is solve_kernel else solve.func
    return next((name for known, name in _KERNELS.items() if known is solve), None)
