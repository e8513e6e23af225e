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
      - run: apt-get update && apt-get install -y curl iproute2 python3-venv python3-dev
      - name: Fetch the test data
        # A tar.gz of the folder shared/, with data/ and tools/.
        env:
          DATA_URL: ${{ secrets.TEST_DATA_URL }}
        run: |
          test -n "$DATA_URL" || { echo "Set the secret TEST_DATA_URL; see CONTRIBUTING.md."; exit 1; }
          curl --fail --silent --show-error --location "$DATA_URL" | tar -xz -C ..
      - run: . /opt/ros/${{ matrix.distro }}/setup.bash && .ci/run && VPR_REQUIRE_DATA=1 make test-slow
        shell: bash
