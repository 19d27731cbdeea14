from typing import Literal

from app.manifest.executors.base import RemoteExecutor


class HttpExecutor(RemoteExecutor):
    type: Literal["http"] = "http"
    envelope: bool = False
