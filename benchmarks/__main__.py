"""Every benchmark in turn: `python -m benchmarks [DOCUMENTS]`. Each module also runs alone."""

import subprocess
import sys

failed = []
for name in ("speed", "interfaces", "files", "policy", "registry", "web", "convert", "scale"):
    print(f"\n== {name}", flush=True)
    arguments = sys.argv[1:] if name == "convert" else []
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments]).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else None)
