# Python 3.11 or newer is all that is needed: uv is fetched into .uv/ if it is missing.
UV := $(shell command -v uv || echo .uv/bin/uv)
RUN = $(UV) run --locked --compile-bytecode
PYTEST = pytest -n auto --maxprocesses 4 --dist worksteal

# The tests of models and files, which lean most on other libraries.
OF_LIBRARIES = tests/models tests/data tests/test_columns.py tests/test_agreement.py tests/test_guide.py \
	tests/checks/retraining/test_retrain.py tests/checks/retraining/test_duties.py tests/checks/retraining/test_property.py \
	tests/checks/audit/test_inputs.py tests/checks/audit/test_files.py
# The extras are named here, since only a direct requirement is held to its lower bound.
WANTED = --editable ".[catboost,lightgbm,pyod,skops]" --group dev

.PHONY: book test test-newest test-oldest lint pairs bench readme calibration lab

book: $(UV)
	$(RUN) xdrift build $(ARGS)

test: $(UV)
	$(RUN) $(PYTEST) $(ARGS)

# Each of these two makes an environment of its own, and reads no lock file.
# XGBoost's CPU wheel lags behind the plain one, which needs its GPU library only for a GPU.
test-newest: $(UV)
	$(UV) venv --clear --python 3.13 .uv/newest
	$(UV) pip install --python .uv/newest --upgrade $(WANTED)
	$(UV) pip uninstall --python .uv/newest xgboost-cpu
	$(UV) pip install --python .uv/newest --no-deps "xgboost>=3.5"
	.uv/newest/bin/$(PYTEST) $(OF_LIBRARIES) $(ARGS)

test-oldest: $(UV)
	$(UV) venv --clear --python 3.11 .uv/oldest
	$(UV) pip install --python .uv/oldest --resolution lowest-direct $(WANTED)
	.uv/oldest/bin/$(PYTEST) $(OF_LIBRARIES) $(ARGS)

lint: $(UV)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

pairs: $(UV)
	$(RUN) python -m xdrift.publish.pairs

# The peers get environments of their own. isotree is compiled, which takes several minutes.
.uv/peers: | $(UV)
	$(UV) venv --python 3.13 $@
	$(UV) pip install --compile-bytecode --python $@ --editable ".[bench]" --group dev isotree
	$(UV) pip uninstall --python $@ xgboost-cpu
	$(UV) pip install --compile-bytecode --python $@ --no-deps "xgboost>=3.5"

.uv/nannyml: | $(UV)
	$(UV) venv --python 3.11 $@
	$(UV) pip install --compile-bytecode --python $@ nannyml==0.13.1 statsmodels

# A missed target fails it, once every benchmark has run.
bench: .uv/peers .uv/nannyml
	status=0; \
	for name in peers trees; do .uv/peers/bin/python -m benchmarks.$$name || status=1; done; \
	for name in retrain adapters release; do $(RUN) python -m benchmarks.$$name || status=1; done; \
	exit $$status

# After `make book`.
readme: $(UV)
	$(RUN) python -m tests.readme_figures _build

calibration: $(UV)
	$(RUN) python -m benchmarks.calibration $(ARGS)

lab: $(UV)
	$(RUN) xdrift notebooks $(or $(DIR),my-notebooks)
	$(RUN) --extra lab jupyter lab $(or $(DIR),my-notebooks)

.uv/bin/uv:
	python3 -m venv .uv
	.uv/bin/pip install --quiet uv
