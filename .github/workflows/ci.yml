name: ci

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        major: [15, 16, 17, 18]
    env:
      PG_MAJOR: ${{ matrix.major }}
    steps:
      - uses: actions/checkout@v4
      - name: Add the PostgreSQL project's apt repository
        run: |
          sudo apt-get update
          sudo apt-get install -y postgresql-common
          sudo /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh -y
      - run: make test
      - run: make test FILTERDECODE_CHECKER=ubsan
      - run: scripts/lint warnings

  lint-and-release:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: make lint
      - run: scripts/check-release
