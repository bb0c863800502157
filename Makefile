PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# pip, or uv, which is far quicker but does not read pip's settings.
INSTALLER = pip
pip := $(BIN)/python -m pip install --disable-pip-version-check --no-compile
uv := $(pip) --constraint requirements.lock uv && $(BIN)/uv pip install --python $(VENV)
SUITE := --numprocesses 2 --dist loadfile --no-loadscope-reorder -m 'not measurement'

# The install makes no bytecode here, so the first import must be free to.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install serve test test-gpu measure floors load rebuild lint lock

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Foreword needs Python 3.11 or later; set PYTHON")'
	$(PYTHON) -m venv $(VENV)
	$($(INSTALLER)) --constraint requirements.lock --editable '.[dev]'
	touch $@

serve: install
	$(BIN)/foreword serve $(ARGS)

test: install
	$(BIN)/pytest $(SUITE) $(ARGS)

# The tests that measure a real model's texts over many cases. They print their figures.
measure: install
	$(BIN)/pytest --capture no -m measurement $(ARGS)

# The CUDA tests, a short dense distillation and the benchmark. The report goes to gpu-report.txt too.
test-gpu: install
	$(BIN)/python tests/gpu_report.py $(ARGS)

# The tests again, with each dependency at the oldest version that pyproject.toml allows. Those left out need
# tools that want newer versions.
FLOORS ?= $(VENV)/floors
FLOOR_TOOLS := gguf httpx hypothesis jsonschema-rs openai playwright pytest pytest-xdist
floors:
	$(PYTHON) -m venv $(FLOORS)
	grep -oE '"[^" ]+>=[0-9.]+' pyproject.toml | sed -E '/^"setuptools/d; s/"|\[.*\]//g; s/>=/==/' > $(FLOORS)/floors.txt
	$(FLOORS)/bin/python -m pip install --disable-pip-version-check --no-compile --constraint $(FLOORS)/floors.txt \
		--editable '.[train,eval,bench,ray,redis]' $(FLOOR_TOOLS)
	$(FLOORS)/bin/pytest $(SUITE) -k 'not schemathesis' \
		$(addprefix --ignore tests/app/,test_docker.py service/test_clients.py) $(ARGS)

# Five minutes of 64 clients against one server. It wants a quiet machine.
load: install
	LOAD_SECONDS=$(or $(LOAD_SECONDS),300) LOAD_CLIENTS=$(or $(LOAD_CLIENTS),64) $(BIN)/pytest --capture no tests/app/service/test_load.py

# Trains a shipped model again: make rebuild MODEL=gpt2. CommonGen's models also need COMMONGEN=its training split.
rebuild: install
	$(BIN)/python -m foreword.app.rebuild $(MODEL) $(if $(COMMONGEN),--commongen '$(COMMONGEN)')

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python

# Pins what is installed, without local suffixes such as +cpu.
lock: install
	$(BIN)/python -m pip list --format freeze --exclude foreword --exclude pip --exclude llama_cpp_python | sed 's/+.*//' > requirements.lock
