"""Each engine runs a case, and gives the outputs by name, with None for a row that has no cluster."""

import json
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import onnx
import onnxruntime
import pyarrow as pa

from kmeans_spark.export import to_onnx, to_sql


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _numbered(rows):
    return rows.append_column("row number", pa.array(range(len(rows)), pa.int64()))


def _outputs(rows, names, results):
    """The query must return every row once, with the table's columns and then the outputs."""
    assert list(names[: rows.num_columns]) == rows.column_names
    columns = list(zip(*sorted(results, key=lambda row: row[rows.num_columns - 1]), strict=True))
    assert columns[rows.num_columns - 1] == tuple(range(len(rows)))
    return {name: list(values) for name, values in list(zip(names, columns, strict=True))[rows.num_columns :]}


def in_duckdb(case, table="input", **settings):
    rows = _numbered(case.rows)
    with duckdb.connect() as database:
        database.register("given", rows)
        database.execute(f"CREATE TABLE {_quoted(table)} AS FROM given")
        cursor = database.execute(to_sql(case.model, case.params, table, **settings))
        return _outputs(rows, [each[0] for each in cursor.description], cursor.fetchall())


def _for_sqlite(cell):
    return json.dumps([None if value != value else value for value in cell]) if isinstance(cell, list) else cell


def in_sqlite(case, table="input", **settings):
    rows = _numbered(case.rows)
    if case.model.preparation.encoding.names_of("array"):
        settings["dialect"] = "sqlite"
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE {_quoted(table)} ({', '.join(map(_quoted, rows.column_names))})")
        cells = [list(map(_for_sqlite, row.values())) for row in rows.to_pylist()]
        database.executemany(f"INSERT INTO {_quoted(table)} VALUES ({', '.join('?' * rows.num_columns)})", cells)
        cursor = database.execute(to_sql(case.model, case.params, table, **settings))
        return _outputs(rows, [each[0] for each in cursor.description], cursor.fetchall())


def in_spark(spark, case, table="input", **settings):
    from pyspark.sql.pandas.types import from_arrow_schema

    rows, view = _numbered(case.rows), "`" + table.replace("`", "``") + "`"
    cells = [tuple(row.values()) for row in rows.to_pylist()]
    spark.createDataFrame(cells, from_arrow_schema(rows.schema)).createOrReplaceTempView(view)
    try:
        result = spark.sql(to_sql(case.model, case.params, table, **settings))
        return _outputs(rows, result.columns, result.collect())
    finally:
        spark.catalog.dropTempView(table)


def _for_onnx(column, cells):
    if column.kind == "category":
        return np.array(["none of them" if cell is None else cell for cell in cells], object)
    absent = [None] * column.width if column.kind == "array" else None
    return np.array([absent if cell is None else cell for cell in cells], np.float64)


def in_onnxruntime(case):
    model = to_onnx(case.model, case.params)
    onnx.checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    columns = case.model.preparation.encoding.columns
    results = session.run(
        None, {column.name: _for_onnx(column, case.rows[column.name].to_pylist()) for column in columns}
    )
    unusable = results[0] == -1
    assert not any(flags[unusable].any() for flags in results[1:])
    names = [output.name for output in session.get_outputs()]
    return {name: pa.array(values, mask=unusable).to_pylist() for name, values in zip(names, results, strict=True)}
