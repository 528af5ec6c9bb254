import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from curate.engine import shuffle
from curate.engine.exchange import Exchange
from curate.executors import open_executor

slots = st.integers(0, 12) | st.integers(0, shuffle.LAST_SLOT)
files = st.lists(st.lists(slots, min_size=1, max_size=30), min_size=1, max_size=4)


def stored(folder, contents):
    tables = [
        pa.table({"slot": np.array(each, np.uint64), "padding": ["x" * 100_000] * len(each)}) for each in contents
    ]
    parts = [shuffle.write_part(f"{folder}/{index}", table) for index, table in enumerate(tables)]
    return shuffle.Shuffle(parts, tables[0].schema)


@given(files, slots, slots)
def test_a_range_gives_exactly_its_rows(tmp_path_factory, contents, first, last):
    first, last = sorted((first, last))
    found = stored(tmp_path_factory.getbasetemp() / "range", contents).read(first, last)["slot"].to_pylist()
    assert sorted(found) == sorted(slot for each in contents for slot in each if first <= slot <= last)


@given(files, st.data())
def test_a_cutoff_takes_the_smallest_slots_and_their_ties(tmp_path_factory, contents, data):
    ordered = sorted(slot for each in contents for slot in each)
    count = data.draw(st.integers(1, len(ordered)))
    with open_executor("local", 1) as executor:
        cutoff = Exchange("", "", executor, [], 0).cutoff(
            stored(tmp_path_factory.getbasetemp() / "cut", contents), count
        )
    assert [slot for slot in ordered if slot <= cutoff] == [slot for slot in ordered if slot <= ordered[count - 1]]
