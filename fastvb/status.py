"""Whether a fit can be trusted. Kernels return these, so that one bad sequence stops no other."""

from enum import IntEnum


class Status(IntEnum):
    """Whether a sequence's fit can be trusted. Anything but OK counts as flagged."""

    OK = 0
    NO_DATA = 1
    NOT_CONVERGED = 2
    UNRELIABLE = 3
    FAILED = 4
    STARTED_AT_CHANCE = 5
    NOT_RUN = 6


STATUS_MEANINGS = {
    Status.OK: "a sound fit",
    Status.NO_DATA: "no trial was observed, so this is the prior",
    Status.NOT_CONVERGED: "the iterations did not settle",
    Status.UNRELIABLE: "too few effective draws even with more effort, or too vague a prior",
    Status.FAILED: "the arithmetic overflowed, so there are no estimates",
    Status.STARTED_AT_CHANCE: "the free start diverged, so the curve starts at chance",
    Status.NOT_RUN: "the fit could not be run, as when memory runs out",
}
