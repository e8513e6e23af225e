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
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install -y python3-venv python3-dev ros-${{ matrix.distro }}-cv-bridge
      - run: . /opt/ros/${{ matrix.distro }}/setup.bash && make test
        shell: bash
