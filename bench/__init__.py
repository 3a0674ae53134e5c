"""The benchmark. scripts/bench runs it, and docs/reference/performance.md describes it."""
