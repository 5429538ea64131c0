"""Answers recorded from Apache Airflow 3.4.1. README.md describes the files."""

import json
from pathlib import Path


def cases(name):
    lines = (Path(__file__).parent / "cases" / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]
