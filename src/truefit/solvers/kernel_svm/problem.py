"""What the kernel solver is given: a program on some rows of a kernel."""

from dataclasses import dataclass

from truefit.compute.compile import Array
from truefit.solvers.kernel_svm.kernels import Kernel
from truefit.solvers.kernel_svm.stored import StoredKernel
from truefit.solvers.program import Program


@dataclass(frozen=True)
class Problem:
    """`program` has an entry for each of `rows` of the kernel.

    `start` is a feasible beta. Its `residual`, which is targets - K beta, may be known too.
    With `by_sign`, each row's bounds allow it one sign, and each sign keeps its sum from `start`.
    SMO reads the kernel's values from `stored`, for as long as it works in their precision.
    """

    kernel: Kernel
    rows: Array
    program: Program
    start: Array | None = None
    residual: Array | None = None
    by_sign: bool = False
    stored: StoredKernel | None = None
