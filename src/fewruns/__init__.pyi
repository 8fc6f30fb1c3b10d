"""The public names, for type checkers. The package imports each on first use."""

from fewruns.campaign.external.program import Program as Program
from fewruns.campaign.external.sources import Source as Source
from fewruns.campaign.outputs import Output as Output
from fewruns.errors import FewrunsError as FewrunsError
from fewruns.errors import InputError as InputError
from fewruns.errors import RunError as RunError
from fewruns.errors import Unfinished as Unfinished
from fewruns.inputs.continuous import Beta as Beta
from fewruns.inputs.continuous import Gamma as Gamma
from fewruns.inputs.continuous import LogNormal as LogNormal
from fewruns.inputs.continuous import LogUniform as LogUniform
from fewruns.inputs.continuous import Normal as Normal
from fewruns.inputs.continuous import Triangular as Triangular
from fewruns.inputs.continuous import Uniform as Uniform
from fewruns.inputs.discrete import Constant as Constant
from fewruns.inputs.discrete import Discrete as Discrete
from fewruns.inputs.discrete import Integer as Integer
from fewruns.inputs.joint import Inputs as Inputs
from fewruns.methods.adaptive import Adaptive as Adaptive
from fewruns.methods.fixed import Quadrature as Quadrature
from fewruns.methods.fixed import Sample as Sample
from fewruns.methods.guarded import Guarded as Guarded
from fewruns.methods.suggestion import suggest as suggest
from fewruns.result import Result as Result
from fewruns.runs import Runs as Runs
from fewruns.sensitivity.propagation import propagate as propagate
from fewruns.sensitivity.quantity import Quantity as Quantity
from fewruns.sensitivity.statistics import Statistics as Statistics
from fewruns.study.file import read_study as read_study
from fewruns.study.study import Study as Study
from fewruns.study.table import fit as fit
from fewruns.surrogates.chaos.fitting import fit_pce as fit_pce
from fewruns.surrogates.gp.fitting import fit_gp as fit_gp
from fewruns.surrogates.loading import load as load
from fewruns.surrogates.surrogate import Surrogate as Surrogate
from fewruns.surrogates.validation import Validation as Validation
from fewruns.surrogates.validation import validate as validate
from fewruns.traces.estimate import MeanEstimate as MeanEstimate
from fewruns.traces.mean import estimate_mean as estimate_mean
from fewruns.traces.mean import mean_history as mean_history
from fewruns.traces.replicas import estimate_replicas as estimate_replicas
from fewruns.traces.replicas import pool as pool
from fewruns.traces.stop import Decision as Decision
from fewruns.traces.stop import StopRule as StopRule

__version__: str
