"""Users' names in Spark SQL."""


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
