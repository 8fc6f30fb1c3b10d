"""The default fit: Bayesian regression on a basis that grows where the coefficients are large.

Each coefficient has its own prior variance, which MacKay's evidence updates learn, shrunk towards a
`DecayModel`. There may be many more terms than runs.
"""

from __future__ import annotations

import numpy as np

from fewruns.arrays import Array
from fewruns.surrogates.chaos.prior import DecayModel
from fewruns.surrogates.chaos.system import Fit, Solution, System, solve

MEAN_PRIOR = 10.0
_TRUST = 3.5  # how many observations of a coefficient the decay model is worth
_ROUNDS = 7
_UPDATES = 3  # in each round
_STALLED = 0.98  # of the error two rounds before
_TERMS_A_RUN = 5
_FEWEST_TERMS, _MOST_TERMS = 300, 1500
_USELESS = 1e-3  # a term whose variance is under this share of what the noise hides is dropped
_PAIRS_UP_TO = 30  # inputs; with more, the first round has no interactions
_CANDIDATE_VALUES = 1 << 23  # computed at once
# With more terms than equations the solve squares its condition, and the noise must not fall below rounding.
_LEAST_NOISE, _LEAST_OVERDETERMINED_NOISE = 1e-13, 1e-23
_SPARSE_ROUNDS = 12
# Ever sparser priors: the trust, and the log evidence for each equation that a round must gain to go on, and
# that all must gain to be believed. Noise caps the evidence, so noisy runs alone take the first steps.
_SPARSER = ((1.0, 0.06, 0.18), (0.3, 0.06, 0.1), (0.15, 0.55, 1.5))


class _Search:
    """The present terms, and what has been learnt of them. The constant term comes first."""

    def __init__(self, system: System) -> None:
        self.system = system
        self.room = int(np.clip(_TERMS_A_RUN * len(system.targets), _FEWEST_TERMS, _MOST_TERMS))
        self.room = max(self.room, system.dimension + _FEWEST_TERMS)
        self.decay = DecayModel(system.polynomials.unordered)
        self.trust = _TRUST
        terms = np.zeros((1, system.dimension), np.int8)
        for _ in range(2 if system.dimension <= _PAIRS_UP_TO else 1):
            terms = np.vstack([terms, system.neighbours(terms[terms.sum(axis=1) <= 1], terms)])
        self.terms, self.design = terms, system.design(terms)
        self.prior = np.append(MEAN_PRIOR, self.decay.variances(self.decay.features(terms[1:])))
        self.noise = 1e-2
        self._refine()

    @property
    def fit(self) -> Fit:
        return Fit(self.terms, self.prior.copy(), self.noise)

    @property
    def overdetermined(self) -> bool:
        return 2 * len(self.terms) < len(self.system.targets)

    @property
    def exact(self) -> bool:
        return self.noise < 100 * _LEAST_OVERDETERMINED_NOISE and not self.system.known.any()

    def advance(self, *, first: bool) -> None:
        """Make one round."""
        self._grow(self.solution, first=first)
        self._refine()

    def _refine(self) -> None:
        """Update the noise and the prior variances."""
        system, features = self.system, self.decay.features(self.terms[1:])
        least = _LEAST_NOISE if len(system.targets) < len(self.terms) else _LEAST_OVERDETERMINED_NOISE
        self.noise = max(self.noise, least)
        for _ in range(_UPDATES):
            solution = self.solution = solve(
                self.design, self.prior, system.known + self.noise, system.targets
            )
            self.noise = max(
                self.noise * (solution.weights @ solution.weights) / solution.precision.sum(), least
            )
            squares, determined = solution.mean[1:] ** 2, solution.determined[1:]
            self.decay.learn(features, squares, determined, self.trust)
            self.prior[1:] = (squares + self.trust * self.decay.variances(features)) / (
                determined + self.trust
            )
            np.minimum(self.prior, MEAN_PRIOR, out=self.prior)

    def _grow(self, solution: Solution, *, first: bool) -> None:
        """Add neighbours of the strongest terms, and drop the weakest."""
        system, equations = self.system, len(self.system.targets)
        count = max(15, min(self.room // 4, 4 * self.room // system.dimension))
        new = system.neighbours(self.terms[np.argsort(-self.prior)[: count + 1]], self.terms)
        if not len(new):
            return
        features = self.decay.features(new)
        if first and system.dimension > _PAIRS_UP_TO:
            # All these interactions together may claim only the variance that is unexplained.
            claimed = self.decay.variances(features).sum() / (solution.left_out_error**2 + 1e-30)
            self.decay.discount_interactions(np.log(max(claimed, 1)))
        pieces = np.array_split(new, -(-len(new) * len(system.targets) // _CANDIDATE_VALUES))
        wanted = np.concatenate([_wanted(system.design(piece), solution) for piece in pieces])
        prior = np.concatenate([[np.inf], self.prior[1:], np.maximum(self.decay.variances(features), wanted)])
        room = min(self.room, np.count_nonzero(prior * np.sum(1 / (system.known + self.noise)) > _USELESS))
        if (
            self.noise < 10 * _LEAST_NOISE
            and not system.known.any()
            and solution.determined.sum() < 0.8 * equations
        ):
            room = min(room, int(0.9 * equations))  # all but exact, and with fewer terms it can be
        kept = np.sort(np.argsort(-prior)[: max(room, 2 * system.dimension + 1)])
        old, added = kept[kept < len(self.terms)], new[kept[kept >= len(self.terms)] - len(self.terms)]
        self.terms, self.design = (
            np.vstack([self.terms[old], added]),
            np.vstack([self.design[old], system.design(added)]),
        )
        self.prior = np.append(MEAN_PRIOR, prior[kept[1:]])


def _wanted(design: Array, solution: Solution) -> Array:
    """Return a prior variance for each candidate that the residuals point at, however unlikely it seemed."""
    information = (design * design) @ solution.precision + 1e-300
    score = (design @ solution.weights) ** 2 / information
    # A term that all but vanishes at the runs would explain their rounding errors with a vast coefficient.
    visible = np.mean(design * design, axis=1) > 1e-6
    return np.where(visible & (score > 9), np.minimum(0.3 * score / information, 1.0), 0.0)


def bayes_fit(system: System) -> Fit:
    """Choose terms, their prior variances and the noise."""
    search, noisy = _Search(system), bool(system.known.any())
    errors = [search.solution.left_out_error]
    for round_ in range(_ROUNDS):
        search.advance(first=round_ == 0)
        errors.append(search.solution.left_out_error)
        stalled = search.overdetermined and round_ > 1 and errors[-1] > _STALLED * errors[-3]
        if search.exact or (stalled and not noisy):
            return search.fit
        if stalled:
            break
    fit = search.fit
    for trust, gain, proof in _SPARSER if noisy else _SPARSER[-1:]:
        if not search.exact and _evidence_gained(search, trust, gain) > proof:
            fit = search.fit
    return fit


def _evidence_gained(search: _Search, trust: float, least: float) -> float:
    """Go on with less trust in the decay model, and return the log evidence gained for each equation.

    This raises the evidence of any function a little, but that of a sparse one round after round.
    """
    search.trust, equations = trust, len(search.system.targets)
    first = evidence = search.solution.log_evidence
    for _ in range(_SPARSE_ROUNDS):
        search.advance(first=False)
        gain, evidence = search.solution.log_evidence - evidence, search.solution.log_evidence
        if search.exact or gain < least * equations:
            break
    return (evidence - first) / equations
