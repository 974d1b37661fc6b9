"""Runs the benchmarks, each in a process of its own: `bench.py [SECTION...]`. A section is a file bench_NAME.py."""

import ast
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
SECTIONS = {path.stem.removeprefix("bench_"): path for path in sorted(HERE.glob("bench_*.py"))}


def main() -> None:
    names = sys.argv[1:] or list(SECTIONS)
    if not SECTIONS.keys() >= set(names):
        sys.exit(f"The sections are: {' '.join(SECTIONS)}")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    failed = []
    for name in names:
        title = (ast.get_docstring(ast.parse(SECTIONS[name].read_bytes())) or "").partition("\n")[0]
        print(f"\n== {name}: {title}", flush=True)
        if subprocess.call([sys.executable, "-uc", f"import bench_{name} as section; section.main()"], cwd=HERE):
            failed.append(name)
    if failed:
        sys.exit(f"These sections failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
