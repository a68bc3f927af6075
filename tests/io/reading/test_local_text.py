"""Tasks that read local text for themselves get the rows that Spark's reader would give them."""

import gzip

import pytest

from kmeans_spark.errors import InputError
from kmeans_spark.io.reading.local_text import LocalText

ROWS = [f"{number},{number / 8},word {number}" for number in range(300)]
TEXTS = {
    "CRLF": "\r\n".join(["\ufeffa,b,c", *ROWS]),
    "CR": "\r".join(["a,b,c", *ROWS, ""]),
    "a line break in a cell": "\n".join(["a,b,c", *ROWS, '1,2,"x\r\n' + "y\n" * 2000 + '"', *ROWS]),
}


@pytest.mark.usefixtures("small_splits")
@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_both_readers_give_the_same_rows(text, load, write, tmp_path, monkeypatch):
    write(text, "in/1.csv")
    write(gzip.compress(text.encode()[:100]) + gzip.compress(text.encode()[100:]), "in/2.csv.gz")
    write(text, "in/3.csv")
    direct = load(tmp_path / "in")
    assert len(direct[1]) >= 3 * len(ROWS)
    monkeypatch.setattr(LocalText, "of", lambda *_: None)
    assert load(tmp_path / "in") == direct


def test_a_compressed_file_that_was_cut_short_is_refused(load, write):
    whole = gzip.compress("\n".join(["a,b,c", *ROWS * 300]).encode())
    with pytest.raises(InputError, match=r"cannot read .*in\.csv\.gz to its end"):
        load(write(whole[:-20], "in.csv.gz"))
