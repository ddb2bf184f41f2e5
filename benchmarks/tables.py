"""Reading a CSV with a row for each observation, at two lengths. The memory is that of a whole `check`."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import irm_symbolic
from benchmarks.checks import megabytes
from benchmarks.timing import Comparison, interleaved

_MODEL = Path(__file__).parents[1] / "scenarios/asia-hospitals.yaml"


def _scenario(folder: Path, rows: int) -> Path:
    model = irm_symbolic.load(_MODEL)
    drawn = irm_symbolic.sample(model, rows // len(model.listed), folder / f"{rows}.csv")
    (path := folder / f"{rows}.yaml").write_text(json.dumps(drawn.to_dict()["scenario"]), encoding="utf-8")
    return path


def measure() -> Iterator[Comparison]:
    with TemporaryDirectory() as folder:
        long, short = (_scenario(Path(folder), rows) for rows in (1_000_000, 100_000))
        times = interleaved(lambda: irm_symbolic.load(long), lambda: irm_symbolic.load(short), rounds=3)
        beside = f"100,000 rows, in {megabytes('check', short):,.0f} MB"
        yield Comparison("reading 1,000,000 rows", beside, *times, "target: about 10", megabytes("check", long))
