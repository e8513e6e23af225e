PYTHON ?= python3
SHELL := bash
IN_ROS := . .venv/bin/activate && . install/setup.bash &&

.PHONY: setup demo test lint clean

setup:
	@PYTHON=$(PYTHON) scripts/setup

demo: setup
	@.venv/bin/vpr demo $(if $(REF),--reference "$(REF)") $(if $(QUERY),--query "$(QUERY)")

test: lint
	$(IN_ROS) pytest

lint: setup
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache

clean:
	rm -rf .venv build install log demo
