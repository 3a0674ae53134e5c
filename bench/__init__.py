"""The benchmark. scripts/bench runs it, and docs/performance.md describes it."""
