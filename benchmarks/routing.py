"""Recall@5 / nDCG@5 of POST /v1/search on the public sets, beside plain BM25 and the plain model.

Usage: python -m benchmarks.routing [SET...]
"""

import math
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.search_sets import MODEL, Json, read_set, running
from skill_registry_server.manifest.lint.nodes import walk
from skill_registry_server.search.engine import onnx_model
from skill_registry_server.search.engine.text import STOP_WORDS, stem

SETS = ["toole_no_examples", "toole", "bfcl_live", "seal", "acebench_zh"]
K = 5


def plain_terms(text: str) -> list[str]:
    pairs = re.findall("(?=([\u3400-\u9fff]{2}))", text)
    return [*(stem(word) for word in re.findall("[a-z0-9]+", text.lower()) if word not in STOP_WORDS), *pairs]


def plain_bm25(skills: list[Json], queries: list[str]) -> np.ndarray:
    """Over all of a skill's text, stemmed, without stop words, with pairs of Chinese characters."""
    counts = []
    for skill in skills:
        nodes = walk(skill.get("parameters", {}))
        texts = [f"{node.name} {node.description} {node.schema.get('enum', '')}" for node in nodes]
        counts.append(
            Counter(plain_terms(" ".join([skill["id"], skill["description"], *skill["examples"], *texts])))
        )
    average = fmean(each.total() for each in counts)
    postings: dict[str, dict[int, float]] = defaultdict(dict)
    for row, each in enumerate(counts):
        damping = 1.5 * (0.25 + 0.75 * each.total() / average)
        for term, count in each.items():
            postings[term][row] = count / (count + damping)
    scores = np.zeros((len(queries), len(skills)))
    for line, query in zip(scores, queries, strict=True):
        for weights in filter(None, map(postings.get, set(plain_terms(query)))):
            idf = math.log((len(skills) + 1) / (len(weights) + 0.5))
            line[list(weights)] += idf * np.array(list(weights.values()))
    return scores


def plain_model(skills: list[Json], queries: list[str], cache: Path) -> np.ndarray:
    """The cosine of mean-pooled vectors, on id and description."""
    model = onnx_model.load(MODEL, cache)
    model.token_weights[:] = 1
    texts = [f"{skill['id'].replace('_', ' ')}: {skill['description']}" for skill in skills]
    return model.encode(queries) @ model.encode(texts).T


def quality(rankings: list[list[str]], cases: list[Json]) -> str:
    recalls, gains = [], []
    for ranking, case in zip(rankings, cases, strict=True):
        expected = set(case["expected"])
        ideal = sum(1 / math.log2(rank + 2) for rank in range(min(K, len(expected))))
        recalls.append(len(expected.intersection(ranking)) / len(expected))
        gains.append(
            sum(1 / math.log2(rank + 2) for rank, id in enumerate(ranking) if id in expected) / ideal
        )
    return f"{fmean(recalls):.3f} / {fmean(gains):.3f}"


def measure(name: str) -> list[str]:
    skills, cases = read_set(name.removesuffix("_no_examples"))
    if name.endswith("_no_examples"):
        skills = [skill | {"examples": []} for skill in skills]
    queries = [case["query"] for case in cases]

    def of_scores(scores: np.ndarray) -> str:
        return quality([[skills[row]["id"] for row in line] for line in np.argsort(-scores)[:, :K]], cases)

    with running() as registry:
        registry.load(skills)
        rankings = [[result["id"] for result in registry.search(query)["results"]] for query in queries]
        model = (
            "-" if MODEL == "none" else of_scores(plain_model(skills, queries, registry.data_dir / "models"))
        )
    return [name, quality(rankings, cases), of_scores(plain_bm25(skills, queries)), model]


if __name__ == "__main__":
    row = "{:18} {:14} {:14} {}".format
    print(row("set", "registry", "plain BM25", "plain model"))
    for name in sys.argv[1:] or SETS:
        print(row(*measure(name)), flush=True)
