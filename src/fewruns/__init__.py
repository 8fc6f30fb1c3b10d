"""Uncertainty quantification from few runs of an expensive, noisy simulation.

Each name is imported on first use, so that importing the package is quick.
"""

import importlib
from typing import Any

__version__ = "0.3.0"

_HOMES = {
    "errors": "FewrunsError InputError RunError Unfinished",
    "traces.estimate": "MeanEstimate",
    "traces.mean": "estimate_mean mean_history",
    "traces.replicas": "estimate_replicas pool",
    "traces.stop": "Decision StopRule",
    "inputs.continuous": "Beta Gamma LogNormal LogUniform Normal Triangular Uniform",
    "inputs.choice": "Choice",
    "inputs.discrete": "Constant Discrete Integer",
    "inputs.joint": "Inputs",
    "runs": "Runs",
    "surrogates.surrogate": "Surrogate",
    "surrogates.chaos.fitting": "fit_pce",
    "surrogates.gp.fitting": "fit_gp",
    "surrogates.loading": "load",
    "surrogates.validation": "Validation validate",
    "sensitivity.quantity": "Quantity",
    "sensitivity.statistics": "Statistics",
    "sensitivity.propagation": "propagate",
    "campaign.outputs": "Output",
    "campaign.runner": "Runner",
    "campaign.external.program": "Program",
    "campaign.external.sources": "Source",
    "methods.fixed": "Quadrature Sample",
    "methods.adaptive": "Adaptive",
    "methods.suggestion": "suggest",
    "methods.guarded": "Guarded",
    "methods.reduce": "Reduce",
    "sensitivity.derivatives": "poincare_constant",
    "sensitivity.screening": "Reduction Screening",
    "study.screening": "screen",
    "result": "Result",
    "report.page": "write_report",
    "report.plots": "plot_cut plot_density plot_error plot_history plot_indices plot_map plot_profile "
    "plot_profile_indices plot_screening plot_screening_history plot_trace plot_validation",
    "study.study": "Study",
    "study.file": "read_result read_study",
    "study.table": "fit",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'fewruns' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"fewruns.{_HOME_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
