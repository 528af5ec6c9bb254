import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curate import Mixture
from curate.mixture.schedule import Schedule, Stage

WEIGHT = st.sampled_from([0, 0.00005, 0.003, 1, 1, 1, 40]) | st.floats(0.001, 10)


@st.composite
def schedules(draw):
    count, stages, shares, position = draw(st.integers(1, 70)), [], [], 0
    for index in range(draw(st.integers(1, 3))):
        steps = draw(st.integers(1, 3000))
        ramp = draw(st.integers(0, steps) | st.just(0)) if index else 0
        stages.append(Stage(str(index), position, steps, ramp, 8, 1, position))
        shares.append(draw(st.lists(WEIGHT, min_size=count, max_size=count).filter(any)))
        position += steps
    return stages, np.array(shares) / np.sum(shares, axis=1, keepdims=True)


def dealt(schedule, index, start, stop):
    """Each position's source and sequence number."""
    places = np.full((stop - start, 2), -1)
    for source, first, rows in schedule.deal(index, start, stop):
        places[rows] = [(source, first + n) for n in range(len(rows))]
    return places


@given(schedules())
def test_a_source_is_within_one_sequence_of_its_share_in_a_stage_and_within_eight_at_any_point(drawn):
    stages, shares = drawn
    schedule = Schedule(stages, shares)
    for index, stage in enumerate(stages):
        sources = dealt(schedule, index, stage.first_sequence, stage.first_sequence + stage.steps)[:, 0]
        delivered = np.cumsum(sources[:, None] == np.arange(shares.shape[1]), axis=0)
        ramped = np.minimum((np.arange(stage.steps) + 0.5) / (stage.ramp_steps or 1e-9), 1)[:, None]
        planned = np.cumsum(ramped * shares[index] + (1 - ramped) * shares[index - 1], axis=0)
        assert np.abs(delivered - planned)[-1].max() < 1
        assert np.abs(delivered - planned).max() < (8 if stage.ramp_steps else 3)
        assert delivered[-1].tolist() == schedule.counts[index].tolist()


@given(schedules(), st.data())
def test_each_source_is_read_in_turn_and_any_stretch_can_be_dealt_alone(drawn, data):
    schedule = Schedule(*drawn)
    spans = [(stage.first_sequence, stage.first_sequence + stage.steps) for stage in drawn[0]]
    whole = np.concatenate([dealt(schedule, index, *span) for index, span in enumerate(spans)])
    for source in set(whole[:, 0]):
        numbers = whole[whole[:, 0] == source, 1]
        assert numbers.tolist() == list(range(len(numbers)))
    for index, (first, end) in enumerate(spans):
        start = data.draw(st.integers(first, end - 1))
        stop = data.draw(st.integers(start + 1, end))
        assert dealt(schedule, index, start, stop).tolist() == whole[start:stop].tolist()


def test_the_largest_run_does_not_overflow():
    half = 5 * 10**11
    stages = [Stage("a", 0, half, 0, 1, 1, 0), Stage("b", half, half, half, 1, 1, half)]
    schedule = Schedule(stages, np.array([[0.9, 0.1], [0.1, 0.9]]))
    places = dealt(schedule, 1, 2 * half - 100_000, 2 * half)
    assert abs(np.mean(places[:, 0]) - 0.9) < 1e-4
    assert [places[places[:, 0] == source, 1].max() + 1 for source in (0, 1)] == [7 * 10**11, 3 * 10**11]


def sized(**settings):
    sources = {"big": {"tokens": "1T"}, "rare": {"tokens": "1B"}}
    return Mixture.load({"sequence_length": 10, "batch_tokens": 10, "sources": sources} | settings)


def test_a_weight_of_five_in_a_hundred_thousand_gets_its_share():
    mixture = sized(tokens="1M", weights={"big": 0.99995, "rare": 0.00005})
    assert mixture.plan().sources["rare"].tokens == 50


def test_remainders_carry_from_stage_to_stage_and_a_source_that_gets_nothing_is_flagged():
    stages = [{"tokens": "250k", "weights": {"big": 0.99999, "rare": 0.00001}}] * 8
    plan = sized(stages=stages).plan()
    assert [stage.sources["rare"].planned for stage in plan.stages] == pytest.approx([2.5] * 8)
    assert plan.sources["rare"].tokens == 20
    assert sum("'rare' gets nothing in stage" in notice for notice in plan.notices) == 6


def test_stage_boundaries_round_to_the_batch_and_one_stage_may_take_the_rest():
    stages = [{"tokens": "33%", "weights": ["big"]}, {"weights": ["rare"]}, {"tokens": 260, "weights": ["big"]}]
    mixture = sized(tokens=1000, batch_tokens=100, stages=stages)
    assert [(stage.first_step, stage.steps) for stage in mixture.stages] == [(0, 3), (3, 4), (7, 3)]
    assert (mixture.steps, len(mixture)) == (10, 100)


def test_smollm3_has_its_published_steps_and_is_located_anywhere_in_little_memory():
    tracemalloc.start()
    mixture = Mixture.load("smollm3")
    plan, last = mixture.plan(), mixture.locate(-1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    assert [stage.first_step for stage in plan.stages] == [0, 3_450_000, 4_198_000]
    assert (plan.steps, len(mixture), len(plan.sources)) == (4_720_000, 4_720_000 * 576, 72)
    assert (last[1] + 1) * 4096 == plan.sources[last[0]].tokens
    assert plan.stages[1].sources["fw2-vie"].tokens / plan.stages[1].tokens == pytest.approx(0.00005, rel=1e-3)
    for stage in plan.stages:
        assert all(abs(part.tokens - part.planned) < 4096 for part in stage.sources.values())
    assert all(source.estimate for source in plan.sources.values())
