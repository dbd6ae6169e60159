# SPDX-License-Identifier: BSD-3-Clause
name: test

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    container:
      image: debian:12
      # The system tests make network namespaces, use AF_XDP and reserve hugepages.
      options: --privileged --init
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
        with:
          # The tests build each earlier release from its commit.
          fetch-depth: 0
      - run: git config --global --add safe.directory '*' && .ci/run
