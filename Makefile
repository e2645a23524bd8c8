PYTHON ?= python3
VENV ?= .venv
DATA ?= demo
RUN ?= runs/$(basename $(notdir $(patsubst %/,%,$(DATA))))
ARGS ?=

BIN := $(VENV)/bin
READY := $(VENV)/.installed
# Without DATA on the command line, a run is scored on the data that it was trained on.
GIVEN_DATA := $(if $(filter file,$(origin DATA)),,"$(DATA)")

.PHONY: help install train predict evaluate audit bench speed study notebooks pretrained test lint format

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-10s %s\n", $$1, $$2}' Makefile
	@echo 'Variables: DATA (a name or path), RUN (a run folder), ARGS (such as trainer.max_epochs=3)'

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 14))' || { \
	  echo "pitchmamba needs Python 3.11 to 3.14, and $(PYTHON) is $$($(PYTHON) -V 2>&1)."; \
	  echo "Name another, as in: make install PYTHON=python3.13"; exit 1; }
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -c constraints.txt -e '.[dev]'
	touch $@

install: $(READY) ## Create the virtual environment; every other target does so when needed

train: $(READY) ## Fit, calibrate and evaluate on DATA (default: a simulated league)
	$(BIN)/pitchmamba train "$(DATA)" --out "$(RUN)" $(ARGS)

predict: $(READY) ## Write RUN's predictions for DATA to RUN/predictions.parquet
	$(BIN)/pitchmamba predict "$(RUN)" "$(DATA)" --out "$(RUN)/predictions.parquet" $(ARGS)

evaluate: $(READY) ## Audit RUN, score it against all baselines and write its report
	$(BIN)/pitchmamba evaluate "$(RUN)" $(GIVEN_DATA) --trees $(ARGS)

audit: $(READY) ## Check RUN for leaks, on the raw feed
	$(BIN)/pitchmamba audit "$(RUN)" $(GIVEN_DATA) $(ARGS)

bench: $(READY) ## Train and score under the published protocols
	$(BIN)/pitchmamba bench $(ARGS)

speed: $(READY) ## Time training against the baseline, and each command, on a Wyscout season
	$(BIN)/python benchmarks/speed.py $(GIVEN_DATA) $(ARGS)

study: $(READY) ## Run the grid of variants (hours; it resumes)
	$(BIN)/pitchmamba study $(ARGS)

notebooks: $(READY) ## Open the notebooks in JupyterLab
	@test -x $(BIN)/jupyter-lab || $(BIN)/pip install -c constraints.txt -e '.[notebooks]'
	$(BIN)/jupyter-lab notebooks $(ARGS)

pretrained: $(READY) ## Rebuild the weights that ship with the package; DATA as in its model card
	$(BIN)/pitchmamba train wyscout-germany wyscout-italy wyscout-spain --out runs/rebuilt experiment=pretrained
	$(BIN)/python benchmarks/allowances.py runs/rebuilt --data "$(DATA)"
	cp runs/rebuilt/run.json runs/rebuilt/weights.safetensors pipeline/pretrained/

test: $(READY) ## Run the tests
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: $(READY) ## Run ruff on all code, and check the source's imports and types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PYTHONPATH=src $(BIN)/lint-imports --no-cache
	$(BIN)/mypy -p pitchmamba

format: $(READY) ## Format the code, and write the dictionary of features
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/python -m pitchmamba.pipeline.features.dictionary >docs/features.md
