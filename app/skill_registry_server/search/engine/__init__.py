"""Indexing and ranking, with no database and no network. Importing it loads numpy.

A score is (meaning + keywords) x factors - penalty. The factors are in factors.py, and the rest in ranking.py.
"""

import os

# These products are small: BLAS threads would only spin on the cores that serve calls.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
