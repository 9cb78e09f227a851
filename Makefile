PYTHON ?= python3
BIN := .venv/bin
WINDOWS_TESTS := tests/core tests/test_main_job.py tests/plugin/engine/test_osgeo4w.py

.PHONY: demo test test-windows smoke-windows smoke-lowest lint plugin bundle screenshots benchmark qgis lrelease weights

demo: .venv/engine.ok
	$(BIN)/mural demo

test: .venv/dev.ok .venv/bundle.ok qgis weights
	HF_HUB_OFFLINE=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

test-windows: .venv/windows.ok
	bash .ci/run-wine python -m pytest $(or $(TESTS),$(WINDOWS_TESTS))

smoke-windows: .venv/windows.ok
	bash .ci/run-wine python -m pytest tests/test_main_job.py

smoke-lowest: .venv/lowest.ok
	.venv/lowest/bin/python -m pytest tests/test_main_job.py

lint: .venv/dev.ok
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

plugin: .venv/bandit.ok lrelease
	zip=$$($(BIN)/python tools/build_plugin.py dist) && $(BIN)/python tools/scan_plugin.py "$$zip"

bundle: .venv/bundle.ok lrelease
	$(BIN)/python tools/bundle.py "$(PLATFORM)" dist --qgis-python="$(QGIS_PYTHON)"

screenshots: .venv/dev.ok qgis
	$(BIN)/python tools/screenshots.py docs/pictures

# SAHI depends on opencv-python, which conflicts with the headless build, hence --no-deps.
benchmark: .venv/dev.ok
	$(BIN)/pip install --quiet --no-deps sahi==0.12.8 fire termcolor
	$(BIN)/python benchmarks/detect.py "$(MURALS)" $(MEGAPIXELS)

qgis:
	sh .ci/install-qgis

lrelease:
	sh .ci/install-qgis lrelease

# Fills the Hugging Face cache, so that no test downloads. Does nothing once the cache is full.
weights: .venv/dev.ok
	$(BIN)/python tools/fetch_weights.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/engine.ok: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/bundle.ok: | $(BIN)/pip
	$(BIN)/pip install --quiet uv
	touch $@

.venv/bandit.ok: | $(BIN)/pip
	$(BIN)/pip install --quiet bandit
	touch $@

.venv/windows.ok: pyproject.toml .ci/install-windows | .venv/bundle.ok
	sh .ci/install-windows
	touch $@

# The second installation keeps the versions of the first.
.venv/lowest.ok: pyproject.toml | .venv/bundle.ok
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	$(BIN)/uv pip install --quiet --python .venv/lowest --only-binary :all: \
		--resolution lowest-direct --requirement pyproject.toml
	$(BIN)/uv pip install --quiet --python .venv/lowest --editable . hypothesis pytest
	touch $@

.venv/dev.ok: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[cluster,train,test,dev]"
	touch $@
