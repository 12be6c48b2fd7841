"""Time genclass beside its peers. Every ratio is the peer's time over ours: above 1, we are faster.

python -m benchmarks.speed [PART ...]
"""

import sys
import warnings
from importlib import import_module

PARTS = {
    "normal": "fitting",
    "others": "others",
    "loo": "evaluation",
    "scale": "scale",
    "kernel": "kernel",
    "files": "files",
    "nuts": "nuts",
}


def main():
    warnings.simplefilter("ignore")
    chosen, sys.argv[1:] = sys.argv[1:] or list(PARTS), []
    if unknown := set(chosen) - set(PARTS):
        sys.exit(f"Unknown part {', '.join(unknown)}. Choose from {', '.join(PARTS)}.")
    for part in chosen:
        import_module(f"benchmarks.{PARTS[part]}").main()


if __name__ == "__main__":
    main()
