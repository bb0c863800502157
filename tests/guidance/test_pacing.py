import numpy as np
import pytest
from foreword.guidance.pacing import Pace

PACE = Pace(keywords=20, max_tokens=100, log_met=-100.0)


@pytest.mark.parametrize("steps", [0, 50, 99])
def test_pacing_keeps_the_order_of_tokens_and_the_impossible_ones(steps):
    paced = PACE(np.float32([-np.inf, *np.linspace(-300, 0, 61)]), steps)
    assert paced[0] == -np.inf and (np.diff(paced[1:]) > 0).all()


def test_a_keyword_is_worth_more_behind_schedule_and_less_ahead():
    def worth(log_met, steps):
        return np.diff(PACE(np.float32([log_met, log_met + 1]), steps))[0]

    assert worth(-100.5, 0) == pytest.approx(1, abs=0.02)
    assert worth(-100, 60) == pytest.approx(1.6, abs=0.01)
    assert worth(-20, 10) == pytest.approx(0.8, abs=0.01)
