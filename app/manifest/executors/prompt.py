from typing import Literal

from app.manifest.executors.base import BaseExecutor


class PromptExecutor(BaseExecutor):
    type: Literal["prompt"] = "prompt"
    template: str
