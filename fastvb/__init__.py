"""Learning curves from trial-by-trial choices."""

from fastvb.batch.fit_job import fit
from fastvb.batch.simulation_job import simulate
from fastvb.data import Dataset
from fastvb.errors import DataError, FastvbError, ModelError, OutputError
from fastvb.io.data_file import load_data, save_data
from fastvb.model.extensions import Coupling, Covariate, Days, Signal, Stimuli
from fastvb.model.priors import Beta, Gamma, Normal
from fastvb.model.specification import Model
from fastvb.reports.dataset_panels import (
    plot_average,
    plot_contrast,
    plot_coupling,
    plot_learning_trials,
)
from fastvb.reports.dataset_report import report
from fastvb.reports.response_panel import plot_responses
from fastvb.reports.sequence_panels import plot_probability, plot_signal, plot_state
from fastvb.reports.session_figure import plot
from fastvb.results.fits import Fits, load
from fastvb.status import Status
from fastvb.studies.comparison import compare
from fastvb.studies.recovery import recover
from fastvb.studies.regeneration import regenerate
from fastvb.version import __version__

__all__ = [
    "Beta",
    "Coupling",
    "Covariate",
    "DataError",
    "Dataset",
    "Days",
    "FastvbError",
    "Fits",
    "Gamma",
    "Model",
    "ModelError",
    "Normal",
    "OutputError",
    "Signal",
    "Status",
    "Stimuli",
    "__version__",
    "compare",
    "fit",
    "load",
    "load_data",
    "plot",
    "plot_average",
    "plot_contrast",
    "plot_coupling",
    "plot_learning_trials",
    "plot_probability",
    "plot_responses",
    "plot_signal",
    "plot_state",
    "recover",
    "regenerate",
    "report",
    "save_data",
    "simulate",
]
