"""Other ways to fit the random walk, each with its best settings.

Each peer has `run(choices, count, scored, **settings)`, for sessions × trials of `count` choices.
It returns the seconds a session, and the `Estimates` of the first `scored` sessions. A peer is not
charged for compiling, for files, or for turning its answer into intervals.
"""

import os

# JAX reads this on import: one thread, wide vectors, and short loops compiled whole.
os.environ["XLA_FLAGS"] = (
    "--xla_cpu_multi_thread_eigen=false --xla_cpu_prefer_vector_width=512 "
    "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=100000000"
)
os.environ["JAX_PLATFORMS"] = "cpu"
