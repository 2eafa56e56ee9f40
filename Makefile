PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# The corpus of real models, if there is one. Without it, its tests and benchmarks are left out.
SHARED ?= ../shared
OPSCOPE_CORPUS ?= $(abspath $(wildcard $(SHARED)/corpus))

# A test that lacks something fails, and is not skipped.
PYTEST := CI=true $(BIN)/pytest -q -n auto
NPM := PATH="$(abspath $(BIN)):$$PATH" npm

# Paddle, MindSpore and JAX are large and clash in one process, so each has an environment of its own.
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/opscope
FRAMEWORKS := paddle mindspore jax
paddle_PACKAGE := paddlepaddle==3.3.1
mindspore_PACKAGE := mindspore==2.10.0
jax_PACKAGE := jax==0.10.2

# These are larger still, and their files are in the repository, so CI does without them.
converters_PACKAGE := tensorflow-cpu==2.22.1 keras==3.16.0 openvino==2026.5.1 coremltools==9.0 h5py

# Peers and converters in the benchmarks.
PEERS := litert-torch model-explorer nncf polygraphy
litert-torch_PACKAGE := litert-torch==0.10.0 torch==2.13.0
polygraphy_PACKAGE := polygraphy==0.53.6 onnx_graphsurgeon onnxruntime colored
nncf_PACKAGE := nncf==3.4.0 onnxruntime
model-explorer_PACKAGE := ai-edge-model-explorer==0.1.34 model-explorer-onnx==0.4.2

# The two ends of the range of onnx that pyproject.toml allows.
onnx-oldest_PACKAGE := onnx==$(shell sed -n 's/.*"onnx>=\(.*\)".*/\1/p' pyproject.toml)
onnx-newest_PACKAGE := onnx
ONNX_VERSIONS := onnx-oldest onnx-newest

.PHONY: demo test test-heavy test-frameworks test-onnx-versions lint browser bench pictures

demo: $(VENV)/.installed
	mkdir -p out
	$(BIN)/opscope show examples/bert.onnx.gz --depth 2
	$(BIN)/opscope draw examples/bert.onnx.gz -o out/bert.svg -o out/bert.png -o out/bert.html

test: lint
	OPSCOPE_CORPUS=none $(PYTEST) -m "not heavy and not corpus"

test-heavy: $(VENV)/.heavy-installed browser
	OPSCOPE_CORPUS=$(OPSCOPE_CORPUS) $(PYTEST) -m "$(if $(OPSCOPE_CORPUS),heavy or corpus,heavy and not corpus)"

test-frameworks: $(FRAMEWORKS:%=test-%)

$(FRAMEWORKS:%=test-%) test-converters: test-%: $(CACHE)/%/.installed
	CI=true PYTHONPATH=src $(CACHE)/$*/bin/pytest -q tests/frameworks/test_$**.py

test-onnx-versions: $(ONNX_VERSIONS:%=test-%)

$(ONNX_VERSIONS:%=test-%): test-%: $(CACHE)/%/.installed
	$(CACHE)/$*/bin/pip install -q --upgrade $($*_PACKAGE)
	CI=true OPSCOPE_CORPUS=none PYTHONPATH=src $(CACHE)/$*/bin/pytest -q \
		-m "not heavy and not corpus" tests/readers/formats/test_onnx*.py

$(CACHE)/%/.installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q $($*_PACKAGE) . pytest hypothesis
	$(@D)/bin/pip uninstall -qy opscope
	touch $@

lint: $(VENV)/.test-installed node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(NPM) run --silent lint

node_modules/.package-lock.json: package-lock.json | $(VENV)/.test-installed
	$(NPM) ci --silent --no-audit --no-fund

# The page's tests use the Chromium on the PATH, or else Playwright's own.
browser: $(VENV)/.browser-installed
	$(BIN)/python -m tests.helpers.browser || $(BIN)/playwright install chromium

bench: browser $(VENV)/.heavy-installed out/big/experts14k.onnx $(PEERS:%=$(CACHE)/%/.installed)
	$(BIN)/pip install -q netron torchview
	$(BIN)/python -m benchmarks --big out/big $(OPSCOPE_CORPUS:%=--corpus %) $(PHOTOS:%=--photos %)

pictures: browser
	$(BIN)/python -m tools.make_pictures

out/big/experts14k.onnx: benchmarks/generate.py | $(VENV)/.installed
	$(BIN)/python -m benchmarks.generate out/big

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q "pip>=25.1"
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.test-installed: $(VENV)/.installed
	$(BIN)/pip install -q -e ".[pdf,graphviz,keras,networkx,plot]" --group test
	touch $@

$(VENV)/.%-installed: $(VENV)/.test-installed
	$(BIN)/pip install -q --group $*
	touch $@
