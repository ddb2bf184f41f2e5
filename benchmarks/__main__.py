"""Run every benchmark."""

from benchmarks import startup, symbolic

if __name__ == "__main__":
    for benchmark in (startup, symbolic):
        print(benchmark.measure(), flush=True)
