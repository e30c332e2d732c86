PYTHON ?= python3
BIN := .venv/bin
PROTOS := $(shell find protos -name '*.proto' | sort)
STUBS ?= .
OUT ?= bench.json
# These start engines and processes of their own, and need the machine to themselves.
MESHES := tests/faults tests/deploy
LOGS ?= ../shared/data/engagement
RELEASED := dev/released-contracts.binpb

.PHONY: run mesh cassandra test test-mesh test-long bench bench-long bench-bounds bench-calls bench-interfaces \
	lint protos stubs check-protos reference released-contracts constraints default-model

run: .venv/.test
	$(BIN)/circulo demo $(ARGS)

mesh: .venv/.test
	$(BIN)/python -m dev.mesh

# Collects Apache Cassandra's jars, so that `make mesh` and the tests find it.
cassandra: build/cassandra
build/cassandra: dev/cassandra/pom.xml
	rm -rf $@ $@.partial
	mvn --quiet --batch-mode --file $< dependency:copy-dependencies \
		-DoutputDirectory=$(CURDIR)/$@.partial
	mv $@.partial $@

test: .venv/.test
	$(BIN)/python -m dev.with_engines $(BIN)/pytest -n 3 --dist worksteal $(addprefix --ignore ,$(MESHES)) $(ARGS)

test-mesh: .venv/.test
	$(BIN)/pytest $(MESHES) $(ARGS)

test-long: .venv/.dev
	$(BIN)/python -m dev.with_engines $(BIN)/pytest -n 2 --dist worksteal -m long $(addprefix --ignore ,$(MESHES)) $(ARGS)
	$(BIN)/pytest -m long $(MESHES) $(ARGS)

bench: .venv/.test
	$(BIN)/python -m bench.versus $(OUT)

bench-long: .venv/.test
	$(BIN)/python -m bench.beyond $(OUT) $(RUNS)

bench-bounds: .venv/.test
	$(BIN)/python -m bench.bounds $(ARGS)

bench-calls: .venv/.test
	$(BIN)/python -m bench.calls $(ARGS)

bench-interfaces: .venv/.test
	$(BIN)/python -m bench.interfaces

lint: .venv/.dev check-protos
	$(BIN)/buf lint
	$(BIN)/buf breaking --against $(RELEASED)
	$(BIN)/buf format --diff --exit-code
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m dev.reference --check

# Everything that is generated from protos/: the stubs, the client's methods and the reference.
protos: stubs
	$(BIN)/python -m dev.reference

stubs: .venv/.dev
	find $(STUBS)/circulo -name '*_pb2*' -type f -delete
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m grpc_tools.protoc -I protos \
		--python_out=$(STUBS) --mypy_out=quiet:$(STUBS) $(PROTOS)
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m grpc_tools.protoc -I protos \
		--grpc_python_out=$(STUBS) --mypy_grpc_out=quiet:$(STUBS) $$(grep -l '^service ' $(PROTOS))
	find $(STUBS)/circulo -type d ! -name __pycache__ -exec touch {}/__init__.py \;

check-protos: .venv/.dev
	rm -rf build/stubs && mkdir -p build/stubs/circulo
	$(MAKE) --no-print-directory --silent stubs STUBS=build/stubs
	for stubs in build/stubs/circulo/*/; do \
		diff -rq -x __pycache__ $$stubs $${stubs#build/stubs/} \
			|| { echo 'The stubs are stale: run `make protos`.'; exit 1; }; \
	done

reference: .venv/.dev
	$(BIN)/python -m dev.reference

# For a release: `make lint` then refuses any change that would break these contracts.
released-contracts: .venv/.dev
	$(BIN)/buf build --exclude-source-info --exclude-path protos/circulo/internal -o $(RELEASED)

# Fits the default ranking model again, and prints its figures.
default-model: .venv/.test
	$(BIN)/python -m dev.default_model $(LOGS)

# Pins the newest versions that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/pip install --quiet -e '.[dev]'
	build/pins/bin/pip freeze --exclude-editable > constraints.txt

.venv/.test .venv/.dev: .venv/.%: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[$*]'
	touch $@
