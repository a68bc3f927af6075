"""The role that a new fit gives each column."""

from collections.abc import Sequence

from kmeans_spark.cli.arguments import Arguments
from kmeans_spark.features.choice import ColumnChoice, choose_columns
from kmeans_spark.features.guesses import InputColumn


def column_roles(columns: Sequence[InputColumn], arguments: Arguments) -> ColumnChoice:
    """`choose_columns` under the command's options. Under cosine distance, no location is looked for."""
    return choose_columns(
        columns,
        arguments.features or (),
        arguments.exclude or (),
        arguments.categorical or (),
        arguments.log or (),
        arguments.id_column,
        arguments.weight_column,
        arguments.location or () if arguments.distance == "cosine" else arguments.location,
    )
