"""Rescales a model's cosines, from a few sample sentences, so that one set of thresholds suits any model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skill_registry_server.search.engine.text import chinese_share, without_chinese
from skill_registry_server.search.engine.vectors import Floats, unit

_ENGLISH = [
    "Will it rain in the city tomorrow?",
    "Send an invoice to the customer.",
    "Restart the database server.",
    "Translate this poem into French.",
    "Book a table for two at a restaurant.",
    "Calculate the area of a triangle.",
]
# The two lists say the same things, with no character in common.
_CHINESE = ["明天会下雨吗", "把钱退给我", "我肚子饿了", "这件衣服多少钱", "电脑坏了", "我头很疼"]
_REWORDED = ["查询气象预报", "申请返还货款", "想吃点东西", "外套的价格", "计算机出故障", "需要看医生"]
_NOISE = ["qwzx jkfh vbnm", "xkq zzvw pfft", "lkjh gfds 8f3k", "blorg snarf wibble", "aaaa bbbb", "jj kk ll"]
SAMPLES = [*_ENGLISH, *_CHINESE, *_REWORDED, *_NOISE]


@dataclass(frozen=True, slots=True)
class Calibration:
    unrelated: float = 0.0
    """The cosine of texts that have nothing in common: near 0 for some models, 0.7 for others."""
    reads_chinese: bool = False
    noise: Floats | None = None
    """The mean vector of gibberish, which is close to any skill with an odd name."""

    @classmethod
    def from_samples(cls, vectors: Floats) -> Self:
        english, chinese, reworded, noise = np.split(vectors, 4)
        others = ~np.eye(len(english), dtype=bool)
        unrelated = min(float((english @ english.T)[others].mean()), 0.95)
        across = chinese @ reworded.T
        margin = float(across.diagonal().mean() - across[others].mean())
        return cls(unrelated, margin / (1 - unrelated) > 0.2, unit(noise.sum(axis=0)))

    def meaning(self, cosines: Floats) -> Floats:
        """Rescale cosines to 0 for unrelated texts, and 1 for equal ones."""
        return np.maximum((cosines - self.unrelated) / (1 - self.unrelated), 0, dtype=np.float32)

    def noise_similarity(self, vector: Floats) -> float:
        return 0.0 if self.noise is None else float(self.meaning(vector @ self.noise))

    def readable(self, text: str) -> str:
        """Drop the text that the model cannot read: to an English model, all Chinese looks alike."""
        if self.reads_chinese or text.isascii():
            return text
        left = without_chinese(text)
        return left if any(map(str.isalpha, left)) else ""

    def coverage(self, query: str) -> float:
        """The share of the query's words that the model can read."""
        return 1.0 if self.reads_chinese else 1 - chinese_share(query)
