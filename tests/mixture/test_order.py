import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from curate.mixture.mixture import ORDER_VERSION
from curate.mixture.order import Order, Pieces, Runs, subset_size

STAGES = st.lists(st.tuples(st.sampled_from([1, 3, 8, 12, 64]), st.integers(0, 700)), min_size=1, max_size=4)


def spelled(pieces):
    return np.concatenate([np.arange(start, start + n) for start, n in zip(pieces.starts, pieces.lengths, strict=True)])


def read(key, size, stages, kept=None):
    """The token positions of each stage's sequences, a row for each."""
    order, first, rows = Order(key, size, kept or size, stages), 0, []
    for length, count in stages:
        if count:
            rows.append(spelled(order.take(first, count)).reshape(count, length + 1) % size)
        first += count
    return rows


def inputs(rows):
    return np.concatenate([stage[:, :-1].ravel() for stage in rows] or [[]])


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(1, 9)), min_size=1), st.integers(0, 500), st.integers(1, 90))
def test_a_piece_of_a_ring_is_cut_at_its_runs(runs, start, length):
    ring = np.concatenate([np.arange(first, first + n) for first, n in runs])
    pieces, _ = Runs(*zip(*runs, strict=True)).cut(Pieces(np.array([7]), np.array([start]), np.array([length])))
    assert spelled(pieces).tolist() == ring.take(range(start, start + length), mode="wrap").tolist()
    assert set(pieces.rows) == {7}


@given(st.integers(1, 40) | st.integers(1000, 30_000), STAGES)
def test_every_token_is_read_once_before_any_is_read_again_however_the_length_changes(size, stages):
    tokens = inputs(read("key", size, stages))
    for start in range(0, len(tokens), size):
        epoch = tokens[start : start + size]
        assert len(set(epoch.tolist())) == len(epoch)


@given(st.integers(1, 30_000), STAGES, st.data())
def test_a_sequence_does_not_depend_on_what_is_asked_for_with_it_or_on_later_stages(size, stages, data):
    stages = [(8, 300), *stages]
    number = data.draw(st.integers(0, 299))
    alone = spelled(Order("key", size, size, [(8, number + 1)]).take(number, 1)) % size
    assert alone.tolist() == read("key", size, stages)[0][number].tolist()


@given(st.integers(2, 9000), st.integers(1, 40))
def test_with_one_length_every_sequence_is_unbroken_text(size, length):
    [rows] = read("key", size, [(length, 900)])
    assert (np.diff(rows) % size == 1).all()


def test_a_long_context_stage_reads_unbroken_text_in_the_middle_of_an_epoch():
    _, long = read("key", 50_000_000, [(64, 30_000), (1024, 3000)])
    assert (np.diff(long) % 50_000_000 == 1).all()


def test_each_epoch_and_each_key_has_an_order_of_its_own():
    first, second = read("key", 8000, [(8, 2000)])[0][:, 0].reshape(2, 1000)
    other = read("other", 8000, [(8, 1000)])[0][:, 0]
    for order in (np.arange(1000), second, other):
        assert abs(np.corrcoef(first, order)[0, 1]) < 0.12


def test_one_long_file_cannot_fill_a_batch():
    size = 10**12
    starts = Order("key", size, size, [(2048, 10**8)]).take(7_654_321, 64 * 200).starts.reshape(200, 64) % size
    assert (starts < size // 20).sum(axis=1).max() < 16
    assert abs((starts < size // 20).mean() - 0.05) < 0.005


@given(st.integers(100, 40_000), st.floats(0.001, 1), st.floats(0.001, 1))
def test_a_subset_is_covered_in_each_epoch_and_lies_within_any_larger_one(size, one, other):
    subsets = []
    for fraction in sorted([one, other]):
        kept = subset_size(size, fraction, 8)
        tokens = inputs(read("key", size, [(8, kept // 4 + 1)], kept))
        subsets.append(set(tokens[:kept].tolist()))
        assert len(subsets[-1]) == kept
        assert set(tokens[kept : 2 * kept].tolist()) == subsets[-1]
    assert subsets[0] <= subsets[1]


def test_the_order_of_this_version_is_fixed():
    """Checkpoints rely on it. A change here needs a new ORDER_VERSION."""
    starts = Order("key", 10**9, 10**9, [(64, 10**8)]).take(5 * 10**7, 3).starts % 10**9
    assert (ORDER_VERSION, starts.tolist()) == (1, [353201448, 454270440, 854152104])
