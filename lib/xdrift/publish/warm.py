"""What most pages import, loaded once by the server from which `xdrift.publish.processes` forks them.

Only that server may import this file, since it changes the process.
"""

# ruff: noqa: E402, F401, F403
import gc
import os
import signal

signal.signal(signal.SIGINT, signal.SIG_IGN)  # the build answers Ctrl-C, and its processes then end
gc.disable()  # these modules live to the end, so no fork should search them for garbage
os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")  # as a kernel sets it

import xdrift.publish.processes  # first, since it rules out some imports

# isort: split
import ipykernel.kernelapp
import jupyter_book.sphinx
import myst_nb.sphinx_ext
import pandas as pd
import pandas.io.formats.style
import sklearn.ensemble
import xgboost

import xdrift.publish.marking
from xdrift import *
from xdrift import grow_forest
from xdrift.studies import *

pd.set_option("display.max_columns", 20)  # pandas saw no kernel, and took this for a terminal
grow_forest(pd.DataFrame({"a": [0.0, 1.0, 2.0]}))  # numba is slow to load its first kernel

gc.freeze()
