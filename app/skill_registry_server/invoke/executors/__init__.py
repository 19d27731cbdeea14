"""Runs each type of executor. A backend implements `base.ExecutorBackend`, and is listed in `backends`."""
