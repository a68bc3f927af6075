"""Side-by-side measurements. docs/performance.md has the commands and the current figures."""

import os
from pathlib import Path

# OpenBLAS takes a CPU that it does not know for an old one, which halves the peers' speed. It reads this as it loads.
if (_info := Path("/proc/cpuinfo")).exists() and "avx512vl" in _info.read_text():
    os.environ.setdefault("OPENBLAS_CORETYPE", "SkylakeX")
