"""Run every benchmark."""

from benchmarks import startup

if __name__ == "__main__":
    for benchmark in (startup,):
        print(benchmark.measure(), flush=True)
