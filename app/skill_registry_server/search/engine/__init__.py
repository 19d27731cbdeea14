"""Indexing and ranking, with no database and no network. Importing it loads numpy."""

import os

# These products are small: BLAS threads would only spin on the cores that serve calls.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
