# Every target sets up what it needs in $(VENV), from the pinned versions in constraints/.
PYTHON ?= python3
VENV ?= .venv
CONSTRAINTS ?= constraints/spark4.txt
VENV_SPARK35 ?= .venv-spark35
PARTS ?= build/parts

RUN = PATH="$(abspath $(VENV))/bin:$$PATH"
PIP_INSTALL = -m pip install --quiet --disable-pip-version-check --constraint $(CONSTRAINTS)

.PHONY: demo test test-slow test-spark35 test-schedulers test-cluster lint bench quality picture bundle pins clean prerequisites
.PRECIOUS: $(VENV)/.with-%

demo: $(VENV)/.with-spark
	@$(RUN) kmeans-spark demo --output out/demo --overwrite

test: $(VENV)/.with-dev
	$(RUN) pytest -m "not slow" $(ARGS)

test-slow: $(VENV)/.with-dev
	$(RUN) pytest -m slow $(ARGS)

# The mathematics never imports Spark, so its version cannot matter there.
test-spark35:
	$(MAKE) test VENV=$(VENV_SPARK35) CONSTRAINTS=constraints/spark35.txt \
	    ARGS="--ignore tests/kmeans --ignore tests/kernels $(ARGS)"

# Airflow and the Spark Operator's models check the examples in jobs/.
test-schedulers: .venv-schedulers/.installed
	PATH="$(abspath .venv-schedulers)/bin:$$PATH" pytest --confcutdir tests/jobs tests/jobs $(ARGS)

# HDFS, YARN, S3, Iceberg and several hosts, on Linux. It also needs Maven and `ip`; micromamba adds Java 8.
CLUSTER_PARTS = hadoop s3 iceberg moto client $(if $(shell command -v micromamba),java8)
test-cluster: $(VENV)/.with-dev $(CLUSTER_PARTS:%=$(PARTS)/%/.installed)
	$(MAKE) $(VENV_SPARK35)/.with-dev VENV=$(VENV_SPARK35) CONSTRAINTS=constraints/spark35.txt
	$(MAKE) bundle DIST=$(PARTS)/bundle
	$(RUN) PARTS=$(PARTS) VENV_SPARK35=$(VENV_SPARK35) tests/cluster/isolated pytest -rfEs --durations=10 tests/cluster $(ARGS)

lint: $(VENV)/.with-dev
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports

bench: $(VENV)/.with-bench
	$(RUN) python -m benchmarks.speed $(ARGS)

quality: $(VENV)/.with-bench
	@test -n "$(DATA)" || { echo "name the folder of benchmark sets: make quality DATA=FOLDER" >&2; exit 2; }
	$(RUN) python -m benchmarks.quality "$(DATA)" $(ARGS)

picture: $(VENV)/.with-dev
	$(RUN) kmeans-spark demo --output out/picture --overwrite
	$(RUN) python docs/picture.py out/picture/report.html docs/sports.png

# What spark-submit ships: the code for --py-files, and its libraries for --archives.
DIST ?= dist
bundle: $(DIST)/kmeans_spark.zip $(DIST)/environment.tar.gz

$(DIST)/kmeans_spark.zip: $(shell find kmeans_spark -type f -not -path '*/__pycache__/*') $(DIST)/environment.tar.gz
	@mkdir -p $(DIST)/code
	tar -chf - --exclude __pycache__ kmeans_spark | tar -xf - -C $(DIST)/code
	tar -xzf $(DIST)/environment.tar.gz -C $(DIST)/code
	cd $(DIST)/code && PYTHONDONTWRITEBYTECODE=1 bin/python -m kmeans_spark.precompile
	$(PYTHON) -m zipfile -c $@ $(DIST)/code/kmeans_spark
	@rm -r $(DIST)/code

$(DIST)/environment.tar.gz: pyproject.toml $(wildcard constraints/*.txt)
	$(PYTHON) -m venv --clear $(DIST)/environment
	$(DIST)/environment/bin/python -I $(PIP_INSTALL) .
	$(DIST)/environment/bin/python -I -m pip uninstall --quiet --yes kmeans-spark pip
	tar -czf $@.part -C $(DIST)/environment . && mv $@.part $@
	@rm -r $(DIST)/environment

# Moves every pin but Spark's to the newest version that resolves.
pins:
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/python -m pip install --quiet --editable ".[spark,dev,bench]" "pandas<3"
	{ echo '# Written by `make pins`. pandas stays below 3, which pyspark warns about.'; \
	  build/pins/bin/python -m pip freeze --exclude-editable --exclude pyspark --exclude py4j; \
	} > constraints/libraries.txt
	@rm -r build/pins

clean:
	rm -rf build dist out .venv .venv-* *.egg-info

prerequisites:
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else \
	"kmeans-spark needs Python 3.11 or later: install it, then run make PYTHON=python3.11")'
	@$(PYTHON) -I kmeans_spark/cli/java.py

$(VENV)/.with-%: pyproject.toml $(wildcard constraints/*.txt) | prerequisites
	@echo "Installing into $(VENV). The first time takes a few minutes, as Spark is a large download." >&2
	@test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	@$(VENV)/bin/python $(PIP_INSTALL) --editable ".[spark,$*]"
	@touch $@

.venv-schedulers/.installed: constraints/schedulers.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --requirement $< pytest
	@touch $@

$(PARTS)/%/.installed: tests/cluster/pom.xml
	rm -rf $(@D)
	mvn --batch-mode --quiet --file $< -P $* dependency:copy-dependencies -DoutputDirectory=$(abspath $(@D))
	@touch $@

$(PARTS)/moto/.installed: constraints/moto.txt
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

# Spark's Python client alone, in the version of Spark itself.
$(PARTS)/client/.installed: $(CONSTRAINTS) | $(VENV)/.with-dev
	rm -rf $(@D)
	$(VENV)/bin/python $(PIP_INSTALL) --no-deps --target $(@D) $$(sed -n 's/^pyspark==/pyspark-client==/p' $<)
	@touch $@

$(PARTS)/java8/.installed:
	micromamba create --quiet --yes --prefix $(abspath $(@D)) --channel conda-forge --no-deps openjdk=8
	@touch $@
