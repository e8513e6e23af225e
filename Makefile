SHELL := bash
IN_ROS := . .venv/bin/activate && . install/setup.bash &&

.PHONY: setup demo test test-nodes test-library lint clean

setup:
	@PYTHON=$(PYTHON) scripts/setup

demo: setup
	@.venv/bin/vpr demo $(if $(REF),--reference "$(REF)") $(if $(QUERY),--query "$(QUERY)")

test: lint
	@$(MAKE) --no-print-directory --jobs=2 --keep-going --output-sync test-nodes test-library

test-nodes:
	$(IN_ROS) pytest test/nodes

# The nodes' tests mostly wait, and need the processor at once when they do not.
test-library:
	$(IN_ROS) nice -n 19 pytest --ignore=test/nodes

lint: setup
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache

clean:
	rm -rf .venv build install log demo
