from highbeam.reports.terminal import caveats


def test_a_partial_run_does_not_blame_the_predictions():
    """A split that the truth does not fill makes a run partial too."""
    (sentence,) = caveats({}, partial=True)
    assert "partial" in sentence
    assert "predictions" not in sentence
