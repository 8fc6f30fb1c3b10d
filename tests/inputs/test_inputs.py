import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fewruns as fr
from fewruns.surrogates.chaos.basis import Polynomials

PAIRS = [
    (fr.Normal(-3, cv=0.5), stats.norm(-3, 1.5)),
    (fr.Normal(1, 2, bounds=(0, 4)), stats.truncnorm(-0.5, 1.5, 1, 2)),
    (fr.Normal(1, 2, bounds=(0, np.inf)), stats.truncnorm(-0.5, np.inf, 1, 2)),
    (fr.Uniform(2, 5), stats.uniform(2, 3)),
    (fr.Uniform(2, 5, bounds=(3, 9)), stats.uniform(3, 2)),
    (fr.LogNormal(log_mean=1, log_std=0.6), stats.lognorm(0.6, scale=np.e)),
    (fr.LogUniform(0.1, 100), stats.loguniform(0.1, 100)),
    (fr.Triangular(1, 2, 5), stats.triang(0.25, 1, 4)),
    (fr.Beta(2, 0.7, 1, 3), stats.beta(2, 0.7, 1, 2)),
    (fr.Gamma(3, 2), stats.gamma(3, scale=2)),
    (fr.Gamma(1, bounds=(0, 2)), stats.truncexpon(2)),
    (fr.Integer(2, 30), stats.randint(2, 31)),
    (stats.weibull_min(2.5), stats.weibull_min(2.5)),
    (stats.t(9), stats.t(9)),
    (stats.Normal(mu=2, sigma=3), stats.norm(2, 3)),
    (stats.make_distribution(stats.gamma)(a=4), stats.gamma(4)),
    (stats.poisson(30), stats.poisson(30)),
]
IDS = [f"{index}-{oracle.dist.name}" for index, (_, oracle) in enumerate(PAIRS)]


@pytest.mark.parametrize(("given", "oracle"), PAIRS, ids=IDS)
def test_quantiles_and_moments_match_scipy(given, oracle):
    ours = pickle.loads(pickle.dumps(fr.Inputs({"x": given})))["x"]
    levels = np.array([0.001, 0.13, 0.52, 0.9, 0.999])
    assert ours.quantile(levels) == pytest.approx(oracle.ppf(levels), rel=1e-5)
    assert ours.moments == pytest.approx((oracle.mean(), oracle.std()), rel=1e-5, abs=1e-9)
    assert fr.Inputs(**fr.Inputs({"x": ours}).describe())["x"] == ours


@pytest.mark.parametrize(("given", "oracle"), PAIRS, ids=IDS)
def test_polynomials_are_orthonormal(given, oracle):
    inputs = fr.Inputs({"x": given})
    if inputs["x"].discrete:
        weights = oracle.pmf(x := np.arange(0.0, 120))
    else:
        scores = np.linspace(-7, 7, 4001)
        x, weights = (
            np.where(scores < 0, oracle.ppf(stats.norm.cdf(scores)), oracle.isf(stats.norm.sf(scores))),
            stats.norm.pdf(scores),
        )
    table = Polynomials(inputs).table(inputs.standardise(x[:, None]), 4)
    assert table * weights @ table.T / weights.sum() == pytest.approx(np.eye(5), abs=2e-3)


def test_gauss_rules_match_the_classical_ones_at_high_degree():
    for ours, (nodes, weights) in [
        (fr.Normal(0, 1), np.polynomial.hermite_e.hermegauss(30)),
        (fr.Beta(1, 1, -1, 1), np.polynomial.legendre.leggauss(30)),
        (fr.Gamma(1), np.polynomial.laguerre.laggauss(12)),
    ]:
        found = ours.gauss_rule(len(nodes))
        assert found[0] == pytest.approx(nodes, rel=1e-7, abs=1e-9)
        assert found[1] == pytest.approx(weights / weights.sum(), abs=1e-8)


def test_a_bounded_normals_rule_stays_inside_and_is_exact():
    nodes, weights = fr.Normal(0, 1, bounds=(-1, 2.5)).gauss_rule(4)
    assert -1 < nodes.min() < nodes.max() < 2.5
    assert [weights @ nodes**k for k in range(1, 8)] == pytest.approx(
        [stats.truncnorm(-1, 2.5).moment(k) for k in range(1, 8)]
    )


def test_an_integers_rule_has_whole_nodes():
    nodes, weights = fr.Integer(1, 10).gauss_rule(3)
    assert (nodes == nodes.round()).all()
    assert (weights @ nodes, weights @ nodes**2) == pytest.approx((5.5, 38.5))
    assert fr.Integer(0, 1).gauss_rule(5)[0].tolist() == [0, 1]


def test_a_lognormal_takes_only_keywords_and_means_its_own_moments():
    assert fr.LogNormal(mean=500, std=270).moments == pytest.approx((500, 270))
    with pytest.raises(TypeError):
        fr.LogNormal(500, 270)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"dist": "uniform", "low": 5518, "high": 5408}, "5518 must be under"),
        ({"dist": "normal", "mean": 1, "std": -1}, "std is -1"),
        ({"dist": "normal", "mean": 1, "sdt": 1}, 'Did you mean "std"'),
        ({"dist": "normal", "mean": 0, "cv": 1}, "Give std"),
        ({"dist": "normal", "mean": -3138, "cv": 0.1, "bounds": [1000, 5000]}, "leave nothing"),
        ({"dist": "lognormal", "mean": 5, "log_std": 1}, "either mean"),
        ({"dist": "gauss"}, "must be one of"),
        (stats.norm(0, -1), "invalid parameters"),
        ("3.5", "neither"),
    ],
)
def test_a_bad_input_is_named(given, message):
    with pytest.raises(fr.InputError, match=f'input "k": .*{message}'):
        fr.Inputs({"k": given})


@pytest.mark.parametrize("name", ["seed", "folder", "time"])
def test_reserved_names_are_refused(name):
    with pytest.raises(fr.InputError, match=name):
        fr.Inputs({name: fr.Uniform(0, 1)})


MIXED = fr.Inputs({"a": fr.Uniform(0, 1), "c": 7, "v": fr.Normal(0, 1, size=2), "n": fr.Integer(1, 4)})


def test_points_become_arguments_and_back():
    (x,) = MIXED.sample(1)
    arguments = MIXED.arguments(x)
    assert [type(value) for value in arguments.values()] == [float, int, list, int]
    assert MIXED.points(arguments).tolist() == [x.tolist()]
    frame = pd.DataFrame([x], columns=MIXED.names)
    assert MIXED.points(frame[["n", "v[1]", "a", "v[0]"]]).tolist() == [x.tolist()]


@pytest.mark.parametrize("design", ["sobol", "lhs"])
def test_designs_fill_each_stratum(design):
    assert sorted((32 * MIXED.sample(32, design=design)[:, 0]).astype(int)) == list(range(32))


@pytest.mark.parametrize("design", ["sobol", "random"])
def test_a_larger_design_begins_with_the_smaller(design):
    assert (MIXED.sample(37, seed=3, design=design)[:20] == MIXED.sample(20, seed=3, design=design)).all()
    assert (MIXED.sample(20, seed=3, design=design) != MIXED.sample(20, seed=4, design=design)).any()


def test_a_copula_keeps_the_marginals_and_sets_the_rank_correlation():
    x = fr.Inputs({"a": fr.Uniform(0, 1), "b": fr.Gamma(2)}, correlation={("a", "b"): 0.6}).sample(4096)
    assert x.mean(axis=0) == pytest.approx([0.5, 2], rel=0.01)
    assert stats.spearmanr(*x.T)[0] == pytest.approx(6 / np.pi * np.arcsin(0.3), abs=0.01)
    with pytest.raises(fr.InputError, match="positive definite"):
        fr.Inputs(
            dict.fromkeys("abc", fr.Uniform(0, 1)),
            correlation={("a", "b"): 0.9, ("a", "c"): 0.9, ("b", "c"): -0.9},
        )


def test_a_huge_grid_is_refused_with_its_size_and_a_cheaper_way():
    with pytest.raises(fr.InputError, match=r"3,486,784,401 runs.*Sample or Adaptive"):
        fr.Inputs({"x": fr.Uniform(0, 1, size=20)}).grid(2)
