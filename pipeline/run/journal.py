"""A run's record in MLflow: an SQLite store beside the run folders, or ``MLFLOW_TRACKING_URI``."""

import logging
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from filelock import FileLock

from pitchmamba.data import PitchMambaError
from pitchmamba.pipeline.run.config import Config, flatten


def _sqlite_uri(path: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(path)).render_as_string()


class Journal:
    """Does nothing where tracking is off."""

    def __init__(
        self, config: Config, folder: Path, run_id: str | None = None, enabled: bool = True
    ):
        self.client: Any = None
        self.run_id = run_id
        if not (enabled and config.tracking.enabled):
            return
        os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
        import mlflow

        logging.getLogger("mlflow").setLevel(logging.ERROR)
        home, server = folder.resolve().parent, os.environ.get("MLFLOW_TRACKING_URI")
        uri = server or _sqlite_uri(home / "mlflow.db")
        try:
            # Two runs that start together would both create the store and the experiment.
            with nullcontext() if server else FileLock(home / "mlflow.lock"):
                self.client = mlflow.MlflowClient(uri)
                if run_id is None or not self._knows(run_id):
                    self.run_id = self._start(config, folder.name, None if server else home)
        except Exception as error:  # its stores raise their own kinds
            where = "MLFLOW_TRACKING_URI" if server else uri
            raise PitchMambaError(
                f"{where}: MLflow cannot record the run ({' '.join(str(error).split())[:200]}). "
                "Mend that, or train with tracking.enabled=false."
            ) from error

    def metrics(self, values: Mapping[str, float], step: int = 0) -> None:
        with self._unless_lost() as active:
            if active:
                from mlflow.entities import Metric

                now = int(1000 * time.time())
                self.client.log_batch(
                    self.run_id, [Metric(k, v, now, step) for k, v in values.items()]
                )

    def finish(self, files: list[Path], pictures: Mapping[str, Any]) -> None:
        with self._unless_lost() as active:
            if active:
                for file in files:
                    self.client.log_artifact(self.run_id, str(file))
                for name, figure in pictures.items():
                    self.client.log_figure(self.run_id, figure, f"plots/{name}.png")
                self.client.set_terminated(self.run_id)

    def _start(self, config: Config, run_name: str, home: Path | None) -> str:
        """A new MLflow run. Without ``home``, the server decides where its files go."""
        from mlflow.entities import Param

        name, files = config.tracking.experiment, home and (home / "mlartifacts").as_uri()
        found = self.client.get_experiment_by_name(name)
        experiment = found.experiment_id if found else self.client.create_experiment(name, files)
        run_id = self.client.create_run(experiment, run_name=run_name).info.run_id
        settings = [Param(k, str(v)[:5000]) for k, v in flatten(config).items()]
        self.client.log_batch(run_id, params=settings)
        return run_id

    def _knows(self, run_id: str) -> bool:
        from mlflow import MlflowException

        try:
            return self.client.get_run(run_id).info.lifecycle_stage == "active"
        except MlflowException:  # the run folder was moved away from its store
            return False

    @contextmanager
    def _unless_lost(self) -> Iterator[bool]:
        """A server that goes away must not cost the run."""
        try:
            yield self.client is not None
        except Exception as error:
            logging.getLogger(__name__).warning("MLflow stopped recording this run: %s", error)
            self.client = None
