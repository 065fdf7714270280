"""Every compiled job: where it is, and what a user is told while it compiles."""

from typing import NamedTuple


class KernelJob(NamedTuple):
    module: str  # within `fastvb.kernels`
    purpose: str
    for_each_filter: bool = True
    needs_slopes: bool = False  # which a vector state lacks


JOBS = {
    "draw_by_importance": KernelJob("structured.sampler_jobs", "importance sampling"),
    "draw_by_chains": KernelJob("structured.sampler_jobs", "Hamiltonian Monte Carlo"),
    "draw_by_tempering": KernelJob(
        "structured.sampler_jobs", "sequential Monte Carlo", needs_slopes=True
    ),
    "evaluate_group": KernelJob("structured.sampler_jobs", "the likelihood"),
    "complete_sequence": KernelJob("structured.completion", "the learning curves"),
    "predict_sequence": KernelJob("structured.prediction_job", "one-step-ahead prediction"),
    "fit_meanfield": KernelJob("meanfield.job", "the mean-field method", for_each_filter=False),
    "fit_smith_brown": KernelJob("smith_brown", "the EM method", for_each_filter=False),
    "simulate_sequence": KernelJob("generating", "simulation", for_each_filter=False),
}


def described(job_name: str, data_class: type) -> str:
    """Such as "importance sampling (scalar filter)"."""
    if job_name not in JOBS:
        return job_name
    purpose = JOBS[job_name].purpose
    filter_name = data_class.__name__.removesuffix("Sequences").lower()
    return f"{purpose} ({filter_name} filter)" if filter_name else purpose
