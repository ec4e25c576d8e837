"""`takt perf`: measures a worker with NVIDIA's perf_analyzer, and holds a plan against the result."""
