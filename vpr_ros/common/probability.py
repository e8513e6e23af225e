"""Between probabilities and log-odds."""

import math

FLOOR = 1e-3  # keeps log-odds within about 7


def log_odds(probability: float) -> float:
    return math.log((probability + FLOOR) / (1 - probability + FLOOR))


def probability(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)
