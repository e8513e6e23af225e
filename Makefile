SHELL := bash
IN_ROS := . .venv/bin/activate && . install/setup.bash &&
# These tests share images, whose descriptors one process remembers.
PIPELINE := test/evaluation test/verification test/localizer/test_accuracy.py \
  test/localizer/test_strangers.py test/mapping/test_growing.py test/mapping/test_junctions.py
# These are here for balance, as test-parts is the longest job.
PIPELINE += test/training
# The nodes' tests mostly wait, and need the processor at once when they do not.
# Beside them, a thread that spins takes the time of the one that it waits for.
IN_BACKGROUND := GOMP_SPINCOUNT=0 OPENBLAS_THREAD_TIMEOUT=4 nice -n 19

.PHONY: setup demo test test-nodes test-pipeline test-parts test-slow lint clean

setup:
	@PYTHON=$(PYTHON) scripts/setup

demo: setup
	@.venv/bin/vpr demo $(if $(REF),--reference "$(REF)") $(if $(QUERY),--query "$(QUERY)")

test: setup
	@$(MAKE) --no-print-directory --jobs --keep-going --output-sync --assume-old=setup \
	  lint test-nodes test-pipeline test-parts

test-nodes: setup
	$(IN_ROS) pytest -m "not slow" test/nodes

test-pipeline: setup
	$(IN_ROS) $(IN_BACKGROUND) pytest -m "not slow" $(PIPELINE)

test-parts: setup
	$(IN_ROS) $(IN_BACKGROUND) pytest -m "not slow" $(addprefix --ignore=,test/nodes $(PIPELINE))

test-slow: setup
	$(IN_ROS) pytest -m slow

lint: setup
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	nice -n 19 .venv/bin/mypy
	.venv/bin/lint-imports --no-cache

clean:
	rm -rf .venv build install log demo
