PYTHON ?= python3
VERSION ?= 2.9
BIN := .venv/bin
PYTEST := pytest -n auto --dist worksteal --disable-plugin-autoload -p xdist.plugin -q
RESULTS := utils/matrix.py --capture trace
EXTRAS := onnx,openvino,tvm,xnnpack,iree,inductor,quantize,opinfo,dev

export ORT_DISABLE_TELEMETRY := 1
export OPENVINO_TELEMETRY_OPTOUT := 1
# The tests start hundreds of processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-slow test-torch lint gate arm xla litert tosa matrix results

# The node suite on the Interpreter. ARGS passes options on: make run ARGS="--op add"
run: .venv/installed
	$(BIN)/lowering-tests run $(ARGS)

test: lint gate
	$(BIN)/$(PYTEST) -m "not slow"

test-slow: .venv/installed-extras
	$(BIN)/$(PYTEST) -m slow

# On another version of torch, from conda-forge. ARGS goes to the suite, and TESTS to pytest.
test-torch: .torch/$(VERSION)/installed
	.torch/$(VERSION)/bin/lowering-tests run --quick $(ARGS)
	.torch/$(VERSION)/bin/$(PYTEST) -m "not slow and not vendor" $(TESTS)

.PRECIOUS: .torch/%/bin/python
.torch/%/bin/python:
	micromamba create --yes --quiet --prefix $(abspath .torch/$*) --channel conda-forge "python>=3.11,<3.14" pip pytorch-cpu=$*

.torch/%/installed: pyproject.toml | .torch/%/bin/python
	$(@D)/bin/pip install --quiet --editable .
	touch $@

lint: .venv/installed-extras
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

# What a backend's owner puts in their CI.
gate: .venv/installed-extras
	$(BIN)/lowering-tests run --backend onnxruntime --quick --known examples/onnxruntime-known.toml

# The suite on OpenVINO, with the compiled graphs run on an emulated Arm machine. It takes ARGS too.
arm: .venv/installed-openvino .arm/python
	$(BIN)/lowering-tests run --backend openvino --remote .arm/python $(ARGS)

.arm/python: utils/arm_machine.sh constraints.txt | $(BIN)/python
	utils/arm_machine.sh .arm $(BIN)/python

# The suite on torch_xla's CPU plugin, which needs its own version of torch. It takes ARGS too.
xla: .torch/xla/installed
	PJRT_DEVICE=CPU LD_LIBRARY_PATH=$(abspath .torch/xla/lib) .torch/xla/bin/lowering-tests run --backend device:xla $(ARGS)

.torch/xla/installed: pyproject.toml
	test -x $(@D)/bin/python || micromamba create --yes --quiet --prefix $(abspath $(@D)) --channel conda-forge python=3.11 pip pytorch-cpu=2.9
	$(@D)/bin/pip install --quiet --editable . torch-xla==2.9.0
	touch $@

# Each of these needs older versions of some libraries than the other backends do. They take ARGS too.
litert tosa: %: .venvs/%/installed
	.venvs/$@/bin/lowering-tests run --backend $@ $(ARGS)

.venvs/%/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(@D)
	grep -v '^numpy=' constraints.txt > $(@D)/constraints.txt
	$(@D)/bin/pip install --quiet --constraint $(@D)/constraints.txt --editable ".[$*]"
	touch $@

matrix: .venv/installed
	$(BIN)/python utils/matrix.py $(ARGS)

# The tables of results in docs/measurements.md.
results: .venv/installed-extras .venvs/litert/installed .venvs/tosa/installed
	$(BIN)/python $(RESULTS) --dtype float32 $(addprefix --backend=,onnxruntime openvino tvm xnnpack iree inductor)
	for name in litert tosa; do for type in "--dtype float32" "--quantize --scheme per-channel"; do \
		.venvs/$$name/bin/python $(RESULTS) $$type --backend $$name || exit; done; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-openvino: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[openvino]"
	touch $@

.venv/installed-extras: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$(EXTRAS)]"
	touch .venv/installed .venv/installed-openvino $@
