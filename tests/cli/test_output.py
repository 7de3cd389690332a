import csv
import json

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

import id3spark
from id3spark.store.files import LocalFiles
from tests.support.tables import CHURN, churn, repeated

ROWS = [
    ["007", "a", " padded "],
    ["1.50", " b", 'say "hi", twice\nor more'],
    ["007", "a", " padded "],
    ["3", "", "\\"],
]


@pytest.fixture
def given(tmp_path):
    id3spark.train(repeated(("a", "no", 5), ("b", "yes", 4)), "y").save(tmp_path / "m.json")
    with open(tmp_path / "in.csv", "w", newline="") as file:
        csv.writer(file).writerows([["id", "x", "a.note"], *ROWS])
    return {"input": tmp_path / "in.csv", "model": tmp_path / "m.json"}


READERS = {
    "csv": lambda path: list(csv.DictReader(path.read_text().splitlines(keepends=True))),
    "jsonl": lambda path: [json.loads(line) for line in path.read_text().splitlines()],
    "parquet": lambda path: pq.read_table(path).to_pylist(),
    "orc": lambda path: pyarrow.orc.read_table(path).to_pylist(),
}


@pytest.mark.parametrize("ending", READERS)
def test_a_name_like_a_file_gets_one_file_with_every_cell_unchanged(cli, given, tmp_path, ending):
    assert cli("predict", output=tmp_path / f"scored.{ending}", **given).status == 0
    assert (tmp_path / f"scored.{ending}").is_file()
    rows = [[cell or "" for cell in row.values()] for row in READERS[ending](tmp_path / f"scored.{ending}")]
    assert [row[:3] for row in rows] == ROWS
    assert [row[3] for row in rows] == ["no", "yes", "no", "no"]


def test_keep_and_output_format(cli, given, tmp_path):
    cli("predict", output=tmp_path / "out", output_format="tsv", keep="ID", **given)
    assert (
        next((tmp_path / "out").glob("part*")).read_text().startswith("id\tprediction\tconfidence\n007\tno\t")
    )


def test_overwrite_spares_a_folder_that_is_not_an_output(cli, given, tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/thesis.txt").touch()
    assert "thesis.txt" in cli("predict", output=tmp_path / "home", overwrite=True, **given).error


@pytest.mark.parametrize("target", ["output", "output_table"])
def test_tonights_scores_never_erase_last_nights(cli, spark, given, tmp_path, target):
    place = tmp_path / "scores" if target == "output" else "scores"

    def score(rows, **flags):
        (tmp_path / "in.csv").write_text("day,x\n" + "2024-01-0".join(["", *rows]))
        return cli("predict", **given, **{target: place}, **{"partition_by": "day"} | flags)

    def stored():
        frame = spark.read.parquet(str(place)) if target == "output" else spark.table(place)
        return sorted(f"{row.day} {row.prediction}"[9:] for row in frame.collect())

    assert score(["1,a\n"], json=True).json["rows"] == score(["2,a\n"], json=True).json["rows"] == 1
    assert "2024-01-02" in score(["2,b\n", "3,b\n"]).error
    assert stored() == ["1 no", "2 no"]
    assert score(["2,b\n"], overwrite=True).status == 0
    assert stored() == ["1 no", "2 yes"]
    assert "a row of 3 cells" in score(["1,b\n"] * 100_000 + ["2,a,broken\n"], overwrite=True).error
    assert "partition" in score(["3,a\n"], overwrite=True, partition_by=[]).error
    assert stored() == ["1 no", "2 yes"]


def test_a_failure_between_two_partitions_puts_the_first_back(tmp_path, monkeypatch):
    for name in ("new/1", "new/2", "out/1", "out/2"):
        LocalFiles().put(f"{tmp_path}/{name}/part", name.encode())
    move = LocalFiles.move

    def failing(self, source, target):
        if source.endswith("new/2"):
            raise OSError("gone")
        move(self, source, target)

    monkeypatch.setattr(LocalFiles, "move", failing)
    with pytest.raises(OSError, match="gone"):
        LocalFiles().replace([(f"{tmp_path}/new/{n}", f"{tmp_path}/out/{n}") for n in (1, 2)])
    assert sorted(path.read_text() for path in tmp_path.glob("out/*/part")) == ["out/1", "out/2"]


def test_a_table_is_not_written_over_itself(cli, spark, given):
    assert cli("predict", output_table="once", **given).status == 0
    assert "already exists" in cli("predict", output_table="once", **given).error
    again = {"table": "once", "model": given["model"], "keep": "x", "overwrite": True}
    assert "the input" in cli("predict", output_table="default.ONCE", **again).error
    assert spark.table("once").count() == 4


@pytest.mark.parametrize("values", [["MONTHLY"], [None]])
def test_a_column_gone_strange_stops_the_job_before_it_publishes(cli, tmp_path, values):
    id3spark.train(churn(), "churn").save(tmp_path / "m.json")
    pq.write_table(
        churn().set_column(2, "contract", pa.array(values * 2000, pa.string())), tmp_path / "in.parquet"
    )
    given = {"input": tmp_path / "in.parquet", "model": tmp_path / "m.json", "output": tmp_path / "out"}
    assert "'contract' has" in cli("predict", **given).error
    assert not (tmp_path / "out").exists()
    assert cli("predict", where="support_calls > 3", **given).status == 0
    assert cli("predict", allow_drift=True, overwrite=True, **given).status == 0
    assert cli("predict", **given | {"input": CHURN}, overwrite=True).status == 0


def test_no_rows_give_an_output_with_none(cli, given, tmp_path):
    pq.write_table(repeated(("a", "no", 5)), tmp_path / "in.parquet")
    given |= {"input": tmp_path / "in.parquet", "where": "1 = 0", "json": True}
    assert cli("predict", output=tmp_path / "none.csv", **given).json["rows"] == 0
    assert cli("predict", output=tmp_path / "none", partition_by="x", **given).json["rows"] == 0
