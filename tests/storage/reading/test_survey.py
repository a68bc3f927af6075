from hypothesis import given, settings
from hypothesis import strategies as st

from kmeans_spark.storage.reading import ReadOptions
from kmeans_spark.storage.reading.records import Dialect, Layout
from kmeans_spark.storage.reading.survey import survey_split
from kmeans_spark.storage.reading.tally import judge

CELLS = st.sampled_from(["7", "7", "7", "-12", "0.5", "1.234", "1e-3", "2,5", "", "NA", "fern", "true", "$4"])


@settings(max_examples=200)
@given(st.lists(st.tuples(st.sampled_from(["moss", "NA", "3"]), CELLS, CELLS), min_size=1, max_size=10))
def test_rows_that_are_only_counted_lead_to_the_same_verdicts_as_rows_that_are_parsed(rows):
    lines = [";".join(row).encode() + b"\n" for row in rows]

    def outcome(chunks):
        survey = survey_split(chunks, Dialect(";", "utf-8"), Layout(0, ("a", "b", "c")), True, ())
        return survey.rows, survey.last_row, judge(survey.tallies, ReadOptions(), ";")

    assert outcome([lines[0], b"".join(lines[1:])]) == outcome([b"".join(lines)])
