# RUN: %pytest %s
"""A slice of the fuzzing of our readers. docs/evidence.md has the longer runs."""

import pytest
import readers


@pytest.mark.parametrize(
    ("reader", "count", "outcomes"),
    [
        ("mlir", 200, {"refused", "read", "compiled"}),
        ("npy", 100, {"refused", "read"}),
        ("records", 30, {"passed over", "used"}),
        ("tvmscript", 300, {"refused", "read", "compiled"}),
    ],
)
def test_damaged_files(reader, count, outcomes):
    results = list(readers.explore(reader, range(count)))
    assert not [(seed, outcome) for seed, is_well, outcome in results if not is_well]
    assert outcomes <= {outcome for _, _, outcome in results}
