import numpy as np

from erdesk.common.arrays import pack_pairs
from erdesk.resolve.scoring.learned.fan_out import FAN_OUT_PENALTY, MIN_CONFIRMED_FAN_OUT, FanOut


def pack(*pairs):
    return pack_pairs(*np.array(pairs).T)


PRIOR_PAIR, LEARNED_PAIR = (0, 1), (1, 2)
CHAIN = [(index, index + 1) for index in range(10, 22)]


def build_fan_out():
    groups = np.array([0, 0, *range(2, 30)])
    return FanOut.from_matches(groups, pack(PRIOR_PAIR, LEARNED_PAIR, *CHAIN))


def test_only_links_in_a_long_chain_are_penalised():
    fan_out, pairs = build_fan_out(), pack(PRIOR_PAIR, LEARNED_PAIR, CHAIN[0])
    assert fan_out.get_counts(pairs).tolist() == [0, 1, 12]
    assert fan_out.compute_penalties(pairs, 3).tolist() == [0, 0, 2 * FAN_OUT_PENALTY]


def test_two_answers_confirm_a_fan_out_and_one_does_not():
    fan_out = build_fan_out()
    assert fan_out.find_confirmed_count(pack(LEARNED_PAIR, CHAIN[0])) == MIN_CONFIRMED_FAN_OUT
    assert fan_out.find_confirmed_count(pack(*CHAIN[:2])) >= len(CHAIN)
