"""A Dask cluster as an executor."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from fastvb.errors import FastvbError

CONNECT_SECONDS = 10


@contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    """The workers of the scheduler at `address`, such as tcp://head-node:8786."""
    try:
        import distributed
    except ImportError:
        raise FastvbError("A scheduler needs Dask: pip install 'fastvb[cluster]'.") from None
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FastvbError(f"No Dask scheduler answers at {address}: {error}") from None
    try:
        # Each piece is new, so hashing its arguments to find a twin would be wasted.
        yield client.get_executor(pure=False)
    except distributed.KilledWorker as error:
        raise FastvbError(f"{error} Finished work is kept: the same command continues.") from None
    finally:
        client.close()
