"""Every option, declared once. The command line, the config file, the Estimator and messages read this table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kmeans_spark import option_types as types
from kmeans_spark.option_types import OptionType, number, one_of

DEFAULT_SEED = 1
DEFAULT_MAX_ITERATIONS = 300
AUTO_K_RANGE = (2, 20)
INIT_MODES = ("auto", "random", "k-means++")


@dataclass(frozen=True)
class Option:
    """An option of the command line, a parameter of the library, or both."""

    usage: str | None  # on the command line: its flags, then any word that stands for its value
    param: str | None  # in the library
    type: OptionType
    help: str
    default: Any = None  # in the library
    cli_default: Any = None  # None leaves it to the library, or to the reader of the input
    bare: Any = None  # the value of the flag on its own, where the value may be left out
    negation: str | None = None  # the help of --no-NAME, which gives an empty list
    advice: str | None = None  # how a message tells a library user to apply the value {}, if not as `param={}`

    @property
    def flags(self) -> list[str]:
        """Such as ["--output", "-o"]."""
        return [word for word in (self.usage or "").split() if word.startswith("-")]

    @property
    def key(self) -> str:
        """Its name among the parsed arguments, in a config file and in summary.json."""
        return (self.usage or "").split()[0].lstrip("-").replace("-", "_").lower()


# fmt: off
CLUSTERING = (
    Option("-k K", "k", types.CLUSTER_COUNT, default=2,
           help="the number of clusters; the command line has no default, and also takes a range (2..10) or auto"),
    Option(None, "kRange", types.K_RANGE, "[minimum, maximum] or a range: choose k from these"),
    Option("--distance", "distanceMeasure", one_of("euclidean", "cosine"), "the distance", default="euclidean"),
    Option("--init HOW", "initMode", OptionType(str, types.parse_path, choices=(*INIT_MODES, "k-means||")),
           help="how to start: auto (a full search), random or k-means++; the command line also takes an earlier "
                "output folder or its file of centroids",
           default="auto", cli_default="auto", advice="start={}"),
    Option(None, "initialCentroids", OptionType(list[list[float]]),
           help="centroids to start from, in the input's units; they keep their numbers"),
    Option("--match PATH", None, types.PATH, "number the clusters as in this earlier output", advice="match={}"),
    Option("--min-size N", "minSize", types.SIZE,
           help="the minimum rows in each cluster, or weight where there are weights; 5% or 0.05 is a share of all"),
    Option("--max-size N", "maxSize", types.SIZE, "the maximum, likewise"),
    Option("--balanced", "balanced", types.SWITCH, "make all clusters the same size, to within one row"),
    Option("--outliers SHARE", "outliers", types.OUTLIER_SHARE,
           help="the share of rows, such as 1% or 0.01, that lie farthest out: they are flagged, and move no centroid"),
    Option("--group-column NAME", "groupCol", types.WORD, "fit one model for each value of this column"),
    Option("--runs N", "runs", number(int, 1, 1000), "independent starts; the lowest cost wins", default=1),
    Option("--threshold T", "tol", number(float, 0),
           help="stop once no centroid moves this far; 0 runs until no row changes cluster "
                "(default: a fraction of the RMS distance within clusters)"),
    Option("--max-iter N", "maxIter", number(int, 0), "the maximum number of iterations", DEFAULT_MAX_ITERATIONS),
    Option("--seed N", "seed", OptionType(int, int), "the same rows and seed give the same model", DEFAULT_SEED),
)

FEATURES = (
    Option(None, "featuresCol", types.TEXT, "an array or vector column", default="features"),
    Option("--features A,B", "inputCols", types.COLUMNS,
           help="numeric, boolean, array or vector columns to cluster (default: on the command line, all of them "
                "but identifiers; in the library, featuresCol)"),
    Option("--exclude A,B", "excludedCols", types.COLUMNS, advice="inputCols without {}",
           help="columns that the command line leaves out of the features, the listing and the report"),
    Option("--categorical A,B", "categoricalCols", types.COLUMNS, "columns to one-hot encode"),
    Option("--log A,B", "logCols", types.COLUMNS, "features to take log(1 + x) of"),
    Option("--location LAT,LON", "locationCols", types.LOCATION, negation="take such columns as plain numbers",
           help="latitude and longitude in degrees, as one position on the globe; the command line finds them by "
                "their usual names"),
    Option("--weight-column NAME", "weightCol", types.WORD, "a column of weights, 0 or more"),
    Option("--scale", "scale", one_of("auto", "none", "standard", "minmax"), default="none",
           help="how to scale the features; auto is standard where columns are evidently in different units "
                "(default: auto on the command line, none in the library)"),
    Option("--missing", "missing", one_of("mean", "drop", "error"),
           help="what to do about missing cells (default: mean, but error inside arrays and vectors)"),
)

INPUT = (
    Option("INPUT", None, types.SOURCE, "a file, folder or glob, or table:NAME", cli_default=""),
    Option("--format FORMAT", None, types.TEXT, "csv, parquet, orc, json, excel or npy"),
    Option("--delimiter CHAR", None, types.TEXT, r"between cells; \t for a tab"),
    Option("--decimal CHAR", None, types.TEXT, "the decimal mark: . or ,"),
    Option("--encoding NAME", None, types.TEXT, "such as windows-1252 (default: UTF-8)"),
    Option("--header", None, types.SWITCH, "whether the first row holds names"),
    Option("--skip-rows N", None, number(int, 0, 2**31 - 1), "lines of titles at the top of each file"),
    Option("--sheet NAME", None, types.TEXT, "the sheet of a workbook; needed only where several hold data"),
    Option("--na VALUE", "naValues", types.TEXTS, advice="df.replace({}, None)",
           help="another spelling of a missing value in the files that the command line reads; repeatable"),
)

MODEL = (Option("--model DIR", None, types.PATH, "the output folder of a fit"),)

OUTPUT = (
    Option("--output -o DIR", None, types.PATH, "the folder to write"),
    Option("--overlap R", "overlap", number(float, 0), bare=0.25,
           help="a row also belongs to each cluster within (1 + R) times its distance to the nearest"),
    Option("--nearest N", "nearest", number(int, 1), "add each row's N nearest clusters in order, and their distances"),
    Option("--id-column NAME", None, types.WORD, "what names a row in listings and plots"),
    Option("--cluster-column NAME", "predictionCol", types.WORD, default="prediction", cli_default="cluster",
           help="the output column of cluster numbers, after which other added columns are named"),
    Option(None, "distanceCol", types.TEXT, "output: the distance to the centroid; for cosine, 1 − cos"),
    Option(None, "imputedCol", types.TEXT, "output: how many cells were filled"),
    Option(None, "preparedCol", types.TEXT, "output: the features as they were clustered, filled and scaled"),
    Option(None, "outlierCol", types.TEXT, "with outliers: the flag (default: predictionCol + '_outlier')"),
    Option(None, "membershipsCol", types.TEXT, "with overlap: k shares (default: predictionCol + '_memberships')"),
    Option(None, "alsoCol", types.TEXT, "with overlap: the other clusters (default: predictionCol + '_also')"),
    Option(None, "nearestCol", types.TEXT,
           help="with nearest: the clusters (default: predictionCol + '_nearest'); this name + '_distances' holds "
                "their distances"),
    Option("--partition-by-cluster", None, types.SWITCH, "write assignments/ as one folder per cluster"),
    Option("--report", None, types.SWITCH, "write report.html, except for predict", cli_default=True),
    Option("--assignments", None, types.SWITCH, "write every row with its cluster", cli_default=True),
    Option("--overwrite", None, types.SWITCH, "replace an earlier result; other files stay", cli_default=False),
)

RUNNING = (
    Option("--config FILE", None, types.PATH, "options in TOML; the command line wins"),
    Option("--master URL", None, types.WORD, "where Spark runs (default: all local cores)"),
    Option("--conf KEY=VALUE", None, types.SETTINGS, "a Spark setting; repeatable"),
    Option("--quiet", None, types.FLAG, "print no progress or notices", cli_default=False),
    Option("--verbose", None, types.FLAG, "print Spark's log and full errors too", cli_default=False),
)
# fmt: on

MLLIB_ONLY = tuple(
    Option(None, name, OptionType(type(default)), "MLlib's; it has no effect", default)
    for name, default in (
        ("initSteps", 2),
        ("solver", "auto"),
        ("maxBlockSizeInMB", 0.0),
        ("intermediateStorageLevel", "MEMORY_AND_DISK"),
    )
)

OPTIONS = (*CLUSTERING, *FEATURES, *INPUT, *MODEL, *OUTPUT, *RUNNING, *MLLIB_ONLY)
BY_PARAM = {option.param: option for option in OPTIONS if option.param}
BY_KEY = {option.key: option for option in OPTIONS if option.usage}
PARAM_DEFAULTS = {name: option.default for name, option in BY_PARAM.items() if option.default is not None}


def checked_params(given: Mapping[str, Any]) -> dict[str, Any]:
    """The value of every library parameter: the one given, if it is allowed, else the default or None."""
    for name, value in given.items():
        if name in BY_PARAM:  # a subclass of the Estimator may have more
            BY_PARAM[name].type.check(name, value)
    return {name: given.get(name, option.default) for name, option in BY_PARAM.items()}
