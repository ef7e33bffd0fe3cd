from fedtab.report.numbers import score_format


def test_an_error_that_is_zero_but_for_rounding_does_not_set_the_unit():
    shown = score_format("mse", [2e-20, 0.5, None])
    assert (shown.heading, shown(0.5), shown(2e-20)) == ("MSE ↓", "0.5000", "0.0000")
