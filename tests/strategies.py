"""What the property tests draw."""

from hypothesis import strategies as st

# Hypothesis mixes in the constants of whichever modules are loaded. None lies in this range, so the
# seeds are the same on every run.
seeds = st.integers(3_000_000_000, 4_000_000_000)
