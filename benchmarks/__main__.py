"""Run every benchmark."""

from benchmarks import counterexamples, startup, symbolic

if __name__ == "__main__":
    for benchmark in (startup, symbolic):
        print(benchmark.measure(), flush=True)
    for comparison in counterexamples.measure():
        print(comparison, flush=True)
