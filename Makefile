PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# pip makes no bytecode here, so the first import must be free to.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install serve test load lint lock

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Foreword needs Python 3.11 or later; set PYTHON")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --disable-pip-version-check --no-compile --constraint requirements.lock --editable '.[dev]'
	@# The kernels that a plain install left here would hide the editable one.
	rm -rf $(VENV)/lib/python*/site-packages/foreword
	touch $@

serve: install
	$(BIN)/foreword serve $(ARGS)

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

# Five minutes of 64 clients against one server. It wants a quiet machine.
load: install
	LOAD_SECONDS=$(or $(LOAD_SECONDS),300) LOAD_CLIENTS=$(or $(LOAD_CLIENTS),64) $(BIN)/pytest --capture no tests/app/service/test_load.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python

# Pins what is installed, without local suffixes such as +cpu.
lock: install
	$(BIN)/python -m pip list --format freeze --exclude foreword --exclude pip | sed 's/+.*//' > requirements.lock
