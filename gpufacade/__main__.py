"""`python -m gpufacade`."""

from gpufacade.cli import main

if __name__ == "__main__":
    main()
