import os
import subprocess
import sys

CODE = """
from threadpoolctl import threadpool_info
from whenwhere.base.blas import one_blas_thread
with one_blas_thread():
    import scipy.linalg
    print(*{found["num_threads"] for found in threadpool_info() if found["user_api"] == "blas"})
"""


def test_a_blas_that_a_builder_loads_has_one_thread_too():
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    assert subprocess.check_output([sys.executable, "-c", CODE], env=variables).split() == [b"1"]
