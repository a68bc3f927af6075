import numpy as np
import pytest

from kmeans_spark.report.wording import clipped, digits_to_distinguish, number, percent, size_limits


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.123456, "0.1235"), (2008.2, "2008"), (1e9 + 1, "1,000,000,001"), (-0.0, "0"), (2e-9, "2e-09")],
)
def test_numbers_are_short_and_plain(value, text):
    assert number(value) == text


def test_close_values_get_enough_digits_to_differ():
    latitudes = np.array([40.7128, 40.7131])
    assert [number(value, digits_to_distinguish(latitudes)) for value in latitudes] == ["40.7128", "40.7131"]


def test_only_nothing_is_zero_percent_and_only_everything_a_hundred():
    assert [percent(share) for share in (0, 0.001, 0.5, 0.999, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]


def test_long_names_keep_both_ends_and_wide_characters_count_twice():
    assert clipped("revenue_in_the_year_2024", 12) == "revenue…2024"
    assert clipped("東京都千代田区丸の内", 12) == "東京都…の内"
    assert clipped("short", 12) == "short"


@pytest.mark.parametrize(
    ("limits", "text"),
    [((5, 2000), "at least 5"), ((0, 1200), "at most 1,200"), ((66, 67), "66 to 67"), ((50, 50), "50")],
)
def test_size_limits_name_only_the_limits_that_bind(limits, text):
    assert size_limits(*limits, total=2000, is_weighted=False) == f"{text} rows in each cluster"
