"""Both papers' tables and figures, and a test in the true world: `make reproduce`."""
