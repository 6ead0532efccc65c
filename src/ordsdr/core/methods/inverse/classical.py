"""The four classical methods, as the estimators and the tuned search both fit them."""

from functools import partial

from ordsdr.core.methods.inverse.kernels import dr_kernel, save_kernel, sir2_kernel
from ordsdr.core.methods.inverse.solvers import solve_kernel, solve_sir
from ordsdr.core.methods.method import Method

KERNELS = {"save": save_kernel, "sir2": sir2_kernel, "dr": dr_kernel}

CLASSICAL = {
    "sir": Method(solve_sir, sees="means", family="sir"),
    "save": Method(partial(solve_kernel, save_kernel), family="save"),
    "sir2": Method(partial(solve_kernel, sir2_kernel), family="sir2"),
    "dr": Method(partial(solve_kernel, dr_kernel), family="dr"),
}
