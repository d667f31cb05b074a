"""Run a scenario: ``python run.py scenarios/hic_quadratic.py``."""

from stackelberg.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
