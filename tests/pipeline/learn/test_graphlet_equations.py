"""Each step of the graphlet cut on a small case, against a slow and literal computation."""

from functools import partial
from itertools import combinations, product

import networkx as nx
import numpy as np
import pytest
from PIL import Image
from scipy import linalg, optimize, sparse, stats

from patchkin import InputError
from patchkin.pipeline.encode.regions import measure
from patchkin.pipeline.learn.graphlets import embedding, fitting, propagation, readout
from patchkin.pipeline.learn.graphlets.appearance import hog_and_colour
from patchkin.pipeline.learn.graphlets.subgraphs import RegionGraph, golub_werman, graphlets, orthonormal_bases
from patchkin.pipeline.learn.graphlets.surfaces import estimated_surfaces, supplied_surfaces


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("seed", range(4))
def test_enumeration_finds_exactly_the_connected_subgraphs(seed, rng):
    graph = nx.gnp_random_graph(11, 0.3, seed)
    found = list(graphlets(np.array(graph.edges), 11, 6, limit=10**6, rng=rng))
    for size, members in zip(range(2, 7), found, strict=True):
        expected = [nodes for nodes in combinations(range(11), size) if nx.is_connected(graph.subgraph(nodes))]
        assert sorted(map(tuple, members.tolist())) == expected


def test_a_limit_bounds_every_size_of_a_large_graph(rng):
    graph = nx.convert_node_labels_to_integers(nx.triangular_lattice_graph(12, 24))
    for members in graphlets(np.array(graph.edges), len(graph), 10, limit=50, rng=rng):
        assert len({frozenset(row) for row in members.tolist()}) == 50
        assert all(nx.is_connected(graph.subgraph(row)) for row in members.tolist())
    assert members.shape == (50, 10)


def test_hog_finds_an_edges_cells_and_direction_and_moments_are_the_textbooks():
    regions = np.repeat([0, 1], 32).astype(np.uint8)[:, None].repeat(64, axis=1)
    pixels = np.zeros((64, 64, 3), np.uint8)
    pixels[:, 8:] = 255
    features = hog_and_colour(pixels, regions, measure(regions).centres)
    expected = np.zeros((4, 4, 8))
    expected[1:, 0, 0] = 3**-0.5  # the window's top row of cells lies outside the photo
    np.testing.assert_allclose(features[0, :128].reshape(4, 4, 8), expected, atol=1e-6)
    lightness = np.repeat([0, 255], [8, 56])
    moments = [lightness.mean(), lightness.std(), np.cbrt(stats.moment(lightness, 3))]
    np.testing.assert_allclose(features[1, 128:131], moments, rtol=1e-4)


def test_equations_2_and_3_order_regions_from_the_top_and_give_angles_between_neighbours(rng):
    features, centres = rng.random((3, 137)), np.array([[0, 10], [10, 0], [0, 20]])
    matrix = RegionGraph(features, centres, np.array([[0, 1], [0, 2]])).matrices(np.array([[0, 1, 2]]), 1)[0]
    np.testing.assert_allclose(matrix[:, :137], features[[1, 0, 2]], rtol=1e-6)
    np.testing.assert_allclose(np.degrees(matrix[:, 137:]), [[0, -135, 0], [45, 0, -90], [0, 90, 0]], atol=1e-4)


def test_equation_4_is_the_distance_between_polar_factors(rng):
    matrices = rng.normal(size=(4, 3, 140))
    factors = [linalg.polar(matrix)[0] for matrix in matrices]
    expected = [[linalg.norm(one - other) ** 2 for other in factors] for one in factors]
    np.testing.assert_allclose(golub_werman(*[orthonormal_bases(matrices)] * 2), expected, atol=1e-9)


def test_the_context_weight_is_one_plus_the_entropy():
    areas = np.array([[3.0, 0, 0], [1, 1, 2]])
    np.testing.assert_allclose(embedding.context_weights(areas), [1, 2.5], atol=1e-6)


def test_equations_6_and_7_give_each_photos_centred_inner_products(rng):
    bases, photo, weights = rng.normal(size=(7, 5)), np.array([0, 0, 0, 4, 4, 4, 4]), rng.random(7)
    centred = [own - own.mean(axis=0) for own in (bases[:3], bases[3:])]
    expected = linalg.block_diag(*(own @ own.T for own in centred)) * np.outer(weights, weights)
    np.testing.assert_allclose(embedding.layout_term(bases, photo, weights) @ np.eye(7), expected, atol=1e-9)


def test_equation_8_rewards_shared_tags_and_penalises_differing_ones(rng):
    tags, weights, pairs = rng.random((6, 4)) < 0.5, rng.random(6), np.zeros((6, 6))
    for i, j in product(range(6), repeat=2):
        pairs[i, j] = ((tags[i] ^ tags[j]).mean() - (tags[i] & tags[j]).mean()) * weights[i] * weights[j]
    centring = np.eye(6) - 1 / 6
    term = embedding.tag_term(sparse.csr_array(tags, dtype=float), weights)
    np.testing.assert_allclose(term @ np.eye(6), -centring @ pairs @ centring, atol=1e-9)


@pytest.mark.parametrize("count", [9, 60], ids=["dense", "iterative"])
def test_equation_9_takes_the_largest_eigenvalues_by_value(count, rng):
    axes = linalg.qr(rng.normal(size=(count, count)))[0]
    objective = axes @ np.diag([5, 4, 3, -50, *np.zeros(count - 4)]) @ axes.T
    found = embedding.leading_coordinates(sparse.linalg.aslinearoperator(objective), 3)
    np.testing.assert_allclose(np.abs(found.T @ axes[:, :3]) / count**0.5, np.eye(3), atol=1e-3)


def test_alignment_undoes_a_rotation(rng):
    reference = rng.normal(size=(20, 4))
    turned = reference @ linalg.qr(rng.normal(size=(4, 4)))[0]
    np.testing.assert_allclose(embedding.aligned(turned, reference), reference, atol=1e-9)


def test_propagation_weights_minimise_the_rebuilding_error(rng):
    point, neighbours = rng.normal(size=6), rng.normal(size=(5, 6))
    spread = np.square(neighbours[:4] - point).sum(axis=1).mean()
    best = optimize.minimize(
        lambda w: np.square(point - w @ neighbours[:4]).sum() + 0.1 * spread * w @ w,
        np.zeros(4),
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
    ).x
    found = propagation.rebuilding_weights(point[None], neighbours[None], np.arange(5)[None] < 4, ridge=0.1)
    np.testing.assert_allclose(found[0], [*best, 0], atol=1e-3)


def test_an_embedded_graphlet_is_never_rebuilt_from_its_own_photo(rng):
    bases, photo = orthonormal_bases(rng.normal(size=(40, 2, 139)).astype(np.float32)), np.arange(40) // 10
    blends = propagation.Anchors.of(bases).blends_from_other_photos(bases, photo).toarray()
    assert ((blends != 0) == (photo[:, None] != photo)).all()
    np.testing.assert_allclose(blends.sum(axis=1), 1, rtol=1e-5)


def test_equation_10_is_the_mixtures_density(rng):
    points = rng.normal(size=(200, 3)) + 4 * rng.integers(2, size=(200, 1))
    weights, means, roots = fitting.fit_mixture(points)
    parts = [
        stats.multivariate_normal(mean, linalg.inv(root @ root.T)) for mean, root in zip(means, roots, strict=True)
    ]
    expected = np.log(weights @ [part.pdf(points) for part in parts])
    np.testing.assert_allclose(readout.log_density(points, weights, means, roots), expected)


INCIDENCE = np.array([[1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 1, 0]], np.float32)


def test_equation_12_averages_over_a_pairs_parent_graphlets():
    found = readout.pair_homogeneity(INCIDENCE, np.array([0.9, 0.2, 0.4]), np.array([[0, 1], [1, 2], [2, 3]]))
    np.testing.assert_allclose(found, [0.65, 0.3, readout.WEAKEST_BOND])


def test_equation_11_is_minimised(rng):
    graph = nx.convert_node_labels_to_integers(nx.grid_2d_graph(4, 3))
    adjacent = np.array(graph.edges)
    bonds = np.where((adjacent < 3).sum(axis=1) == 1, 0.05, rng.uniform(0.7, 1, len(adjacent)))
    nx.set_edge_attributes(graph, dict(zip(graph.edges, bonds, strict=True)), "weight")
    sides = (set(side) for size in range(1, 7) for side in combinations(graph, size))
    best = min(sides, key=lambda side: nx.normalized_cut_size(graph, side, weight="weight"))
    segment = readout.graphlet_cut(bonds, adjacent, np.ones((12, 2)), 2)
    assert set(np.flatnonzero(segment == segment[min(best)])) == best


@pytest.mark.parametrize("seed", range(3))
def test_rounding_does_not_move_the_cut(seed):
    rng, adjacent = (
        np.random.default_rng(seed),
        np.array(nx.convert_node_labels_to_integers(nx.grid_2d_graph(8, 10)).edges),
    )
    bonds, order = rng.uniform(0.05, 1, len(adjacent)), rng.permutation(80)
    plain = readout.graphlet_cut(bonds, adjacent, np.ones((80, 2)), 30)
    # Numbered otherwise, the same graph is summed in another order, and meets any random start at other places.
    other = readout.graphlet_cut(bonds * rng.normal(1, 1e-7, len(bonds)), order[adjacent], np.ones((80, 2)), 30)[order]
    assert ((plain[:, None] == plain) == (other[:, None] == other)).all()


def test_equation_15_lets_overlapping_graphlets_vote():
    votes = partial(readout.segment_votes, INCIDENCE, np.array([[1, 0], [0, 1], [0.5, 0.5]]), np.array([0, 0, 1, 2]))
    # The graphlets have 1, 1/2 and 2/3 of their regions in segment 0, and 0, 1/2 and 1/3 in segment 1.
    np.testing.assert_allclose(votes(hand_made=True), [[8 / 13, 5 / 13], [1 / 5, 4 / 5], [0, 0]], atol=1e-6)
    # To the fourth power, those are as 1296 : 81 : 256 and 0 : 81 : 16.
    np.testing.assert_allclose(
        votes(hand_made=False), [[1424 / 1633, 209 / 1633], [8 / 97, 89 / 97], [0, 0]], atol=1e-6
    )


def test_the_svm_gives_a_rare_class_even_odds_halfway(rng):
    points = np.concatenate([rng.normal(-2, 1, 2000), rng.normal(2, 1, 60)])[:, None]
    slope, bias = fitting.fit_svm(points, np.arange(2060)[:, None] >= 2000)[:, 0]
    assert slope > 1
    assert -bias / slope == pytest.approx(0, abs=0.4)


def test_a_graphlet_takes_the_tag_that_it_stands_out_for():
    log_odds = np.array([[9, 1, 9], [8, 3, 0], [1, -4, 0]], np.float32)
    chosen = fitting.own_labels(log_odds, np.zeros(3, int), np.array([[True, True, False]]), background=True)
    assert chosen.argmax(axis=1).tolist() == [1, 2, 0]


def test_one_lucky_graphlet_does_not_take_a_tag_from_the_rest_of_its_thing():
    log_odds = np.repeat([[30], [4], [-3]], [1, 29, 70], axis=0).astype(np.float32)
    chosen = fitting.own_labels(log_odds, np.zeros(100, int), np.array([[True]]), background=True)
    assert chosen[:, 1].tolist() == [True] * 30 + [False] * 70


def test_surfaces_are_estimated_or_read_from_a_map(tmp_path):
    regions = np.repeat([0, 1, 2], 30).astype(np.uint8)[:, None].repeat(90, axis=1)
    pixels = np.array([[150, 190, 250], [150, 80, 60], [90, 90, 90]], np.uint8)[regions]
    pixels[30:60, ::6] = 0  # a wall's posts
    assert estimated_surfaces(pixels, regions).argmax(axis=1).tolist() == [0, 2, 1]

    Image.fromarray(np.repeat([[[255, 0, 0]], [[0, 0, 9]]], 5, axis=0).astype(np.uint8)).save(tmp_path / "map.png")
    assert np.sort(supplied_surfaces(tmp_path / "map.png", regions)).tolist() == [[0, 1], [0.5, 0.5], [0, 1]]
    Image.fromarray(np.arange(90, dtype=np.uint8)[None]).save(tmp_path / "map.png")
    with pytest.raises(InputError, match="90 values or colours"):
        supplied_surfaces(tmp_path / "map.png", regions)
