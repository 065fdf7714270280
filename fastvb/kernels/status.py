"""Status codes. Kernels return these, because an exception inside `prange` can vanish."""

OK = 0
NO_DATA = 1
NOT_CONVERGED = 2
UNRELIABLE = 3
FAILED = 4
STARTED_AT_CHANCE = 5
NOT_RUN = 6
