"""Throwaway servers, slots and copies, for tests and benchmarks."""
