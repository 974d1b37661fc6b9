PYTHON ?= python3
BIN := .venv/bin
ESLINT := build/eslint/node_modules/.bin/eslint
# The tests spend much of their time waiting for brokers and browsers, so more run at once than there are cores.
PYTEST := $(BIN)/pytest --dist worksteal
export DOORSILL_WERROR := 1
# The matrices are tiny, so a pool of BLAS threads would only spin.
export OPENBLAS_NUM_THREADS := 1

.PHONY: run build test test-slow test-tools lint bench accuracy clean

run: build
	@scripts/apt-install mosquitto libusb-1.0-0
	$(BIN)/doorsill demo $(if $(SOURCE),--source "$(SOURCE)")

build: .venv/built

.venv/ready: pyproject.toml
	@scripts/apt-install build-essential python3-dev python3-venv
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "pip>=23.1" scikit-build-core cffi cmake ninja
	@touch $@

# The cameras' SDKs have no wheel for some Pythons, and all else works without them. Neither needs what it asks for.
.venv/built: .venv/ready $(wildcard cext/*.* cext/*/*)
	PATH="$(CURDIR)/$(BIN):$$PATH" pip install --quiet --no-build-isolation -Cbuild-dir=build/native -e ".[dev,ros,modbus,bacnet]"
	@for sdk in pyrealsense2 pyorbbecsdk2; do \
		$(BIN)/pip install --quiet --no-deps --only-binary :all: $$sdk || echo "No $$sdk for this Python: see docs/reference/cameras.md"; \
	done
	@touch $@

# The tests start doorsill hundreds of times, and Python may have been told to keep no bytecode.
test-tools: build
	@scripts/apt-install mosquitto libusb-1.0-0 chromium-headless-shell iproute2 mbpoll git sweethome3d-furniture qemu-user-static gcc-aarch64-linux-gnu libc6-dev-arm64-cross
	@$(BIN)/python -m compileall -q firmware_py scripts tests/helpers

test: test-tools
	$(PYTEST) --numprocesses 5 -m "not slow"

test-slow: test-tools
	$(PYTEST) --numprocesses 4 -m slow

$(ESLINT):
	@command -v npm >/dev/null || scripts/apt-install nodejs npm
	npm install --silent --no-audit --no-fund --prefix build/eslint eslint@9 @eslint/js@9 globals@15

lint: build $(ESLINT)
	@scripts/apt-install clang-tidy shellcheck
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	clang-tidy --quiet cext/*/*.c -- -std=gnu11
	NODE_PATH=build/eslint/node_modules $(ESLINT) --config scripts/eslint.config.cjs firmware_py/doorsill/web/static
	shellcheck --severity=warning $$(git grep -lE '^#!.*/(env )?(ba)?sh$$' -- ':!*.py' ':!*.md')

bench: test-tools
	$(BIN)/python scripts/bench.py $(SECTIONS)

accuracy: build
	@scripts/apt-install sweethome3d-furniture
	$(BIN)/python scripts/accuracy.py
	$(BIN)/python scripts/accuracy_trust.py
	$(BIN)/python scripts/accuracy_occupancy.py

clean:
	rm -rf .venv build dist

-include board/board.mk
