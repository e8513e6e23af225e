"""Published matchers, as baselines."""
