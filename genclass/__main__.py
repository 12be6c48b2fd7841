"""``python -m genclass`` is the ``genclass`` command."""

from genclass.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
