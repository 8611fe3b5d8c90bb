"""`python -m wayforward`."""

from wayforward.cli import main

if __name__ == "__main__":
    main()
