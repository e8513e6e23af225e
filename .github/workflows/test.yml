name: test

on: [push, pull_request]

jobs:
  ros:
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy]
    runs-on: ubuntu-latest
    container: ros:${{ matrix.distro }}-ros-base
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install -y python3-venv ros-${{ matrix.distro }}-cv-bridge
      - run: . /opt/ros/${{ matrix.distro }}/setup.bash && make test
        shell: bash
