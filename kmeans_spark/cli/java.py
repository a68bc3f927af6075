"""One line on what to install when Java is missing or too old. Needs only the standard library."""

import os
import re
import subprocess
import sys
from pathlib import Path

_REQUIRED = 17
_ADVICE = (
    f"install Java {_REQUIRED} (Debian and Ubuntu: apt install openjdk-{_REQUIRED}-jre-headless; "
    f"macOS: brew install openjdk@{_REQUIRED}), or point JAVA_HOME at it"
)


def java_problem() -> str | None:
    """What is wrong with the Java that Spark's launcher would pick."""
    home = os.environ.get("JAVA_HOME")
    java = str(Path(home, "bin", "java")) if home else "java"
    try:
        banner = subprocess.run([java, "-version"], capture_output=True, text=True, check=False).stderr
    except OSError:
        banner = ""
    found = re.search(r'version "(?:1\.)?(\d+)', banner)
    if found is None:
        return f"Spark needs Java, and there is none {f'at {java}' if home else 'on the PATH'}: {_ADVICE}"
    if int(found[1]) < _REQUIRED:
        return f"Java {found[1]} is too old for Spark: {_ADVICE}"
    return None


if __name__ == "__main__":
    sys.exit(java_problem())
