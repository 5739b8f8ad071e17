import os

# Before numpy loads: the matrices are small, and the tests already run in parallel.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
