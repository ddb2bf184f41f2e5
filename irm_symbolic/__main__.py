"""`python -m irm_symbolic`."""

from irm_symbolic.commands.main import main

if __name__ == "__main__":
    raise SystemExit(main())
