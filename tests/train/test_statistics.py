import numpy as np
import pytest
from scipy import stats

from curate_train.scoring.statistics import compare


@pytest.mark.parametrize(("mixtures", "seeds"), [(2, 3), (6, 3), (4, 2)])
def test_equal_mixtures_are_separated_one_time_in_twenty(mixtures, seeds):
    random = np.random.default_rng(0)
    tables = random.normal(size=(3000, mixtures, seeds)) + 5 * random.normal(size=(3000, 1, seeds))
    assert np.mean([max(compare(table).ranks) > 1 for table in tables]) == pytest.approx(0.05, abs=0.012)


def test_for_two_mixtures_it_is_the_paired_t_test():
    scores = np.array([[1.0, 2.1, 3.05], [1.3, 2.2, 3.3]])
    low, high = stats.ttest_rel(*scores).confidence_interval()
    assert compare(scores).smallest_gap == pytest.approx((high - low) / 2, rel=1e-4)


def test_a_rank_is_measured_from_its_best_and_does_not_chain():
    noise = np.random.default_rng(0).normal(size=(4, 3))
    noise -= noise.mean(axis=1, keepdims=True)
    gap = compare(noise).smallest_gap
    assert compare(noise + gap * np.array([[1.4], [0], [0.7], [2.1]])).ranks == [2, 1, 1, 2]


def test_copies_of_the_same_runs_do_not_shrink_the_noise():
    scores = np.array([[1.0, 2.1, 3.05], [1.3, 2.2, 3.3]])
    assert compare(scores[[0, 0, 0, 1]]).smallest_gap == compare(scores).smallest_gap


def test_one_seed_separates_nothing():
    result = compare(np.array([[1.0], [9.0]]))
    assert (result.ranks, result.margin, result.smallest_gap) == ([1, 1], None, None)
