"""The training loop, on Lightning: early stopping, checkpoints and several processes."""

import copy
import logging
import math
import signal
import sys
import time
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import lightning as L
import torch
from lightning.pytorch.callbacks import ModelCheckpoint, TQDMProgressBar
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch import Tensor

from pitchmamba.data import PitchMambaError
from pitchmamba.models.layers import Dropout
from pitchmamba.models.network import Network
from pitchmamba.models.pyg import PyGEncoder
from pitchmamba.pipeline.features.batch import to_device
from pitchmamba.pipeline.inference.links import links
from pitchmamba.pipeline.run import migrations
from pitchmamba.pipeline.run.config import TrainerConfig
from pitchmamba.pipeline.run.hardware import keep_freed_memory, pick_device, pick_precision
from pitchmamba.pipeline.run.migrations import FORMAT_VERSION
from pitchmamba.pipeline.run.run import Run
from pitchmamba.pipeline.training.loader import Periods, Step
from pitchmamba.pipeline.training.optimiser import make_optimiser, schedule
from pitchmamba.pipeline.training.shards import WithGradients, side_by_side
from pitchmamba.pipeline.training.teaching import taught

log = logging.getLogger(__name__)
Epoch = dict[str, float]
MIN_EPOCHS, MAX_EPOCHS = 4, 14


def epochs_for(config: TrainerConfig, actions: int, rate: float) -> int:
    """Weights that already know such data learn at a lower ``rate``, and need less of it."""
    share = min(1.0, rate / config.learning_rate) ** 0.5
    least, most = (max(2, round(epochs * share)) for epochs in (MIN_EPOCHS, MAX_EPOCHS))
    return config.max_epochs or max(least, min(most, round(share * config.action_budget / actions)))


class Learner(L.LightningModule):
    """Minimises the weighted sum of the links' NLL, and keeps the weights that validate best."""

    def __init__(
        self,
        run: Run,
        train: Periods,
        validation: Periods | None,
        on_epoch: Callable[[Epoch], None],
    ):
        super().__init__()
        self.run, self.network, self.config, self.on_epoch = run, run.network, run.config, on_epoch
        self.periods, self.held_out = train, validation
        self.rate = run.record.get("learning_rate", run.config.trainer.learning_rate)
        by_rate = self.rate if migrations.shortens_fine_tuning(run.version) else math.inf
        self.epochs = epochs_for(run.config.trainer, int(train.lengths.sum()), by_rate)
        self.average = copy.deepcopy(run.network).eval().requires_grad_(False)
        self.half_precision = pick_precision(run.config.trainer) == "bf16-mixed"
        # A user's own encoder may keep statistics, or draw from torch's one generator.
        alone = (
            isinstance(run.network.encoder, PyGEncoder)
            or pick_device(run.config.trainer.accelerator).type != "cpu"
        )
        self.workers = 1 if alone else min(torch.get_num_threads(), train.per_batch)
        self.map: Any = None
        self.history: list[Epoch] = []
        self.best: dict[str, Tensor] = {}
        self.sums: defaultdict[str, float] = defaultdict(float)

    def configure_optimizers(self) -> Any:
        optimiser = make_optimiser(
            self.network, self.config.trainer, self.rate, self.half_precision
        )
        self.rates = [group["lr"] for group in optimiser.param_groups]
        return optimiser

    def train_dataloader(self) -> Periods:
        """Called for each epoch. All its randomness is seeded here, so resuming changes nothing."""
        self.periods.epoch = self.current_epoch
        for periods in filter(None, (self.periods, self.held_out)):
            periods.rank, periods.world = self.global_rank, self.trainer.world_size
        return self.periods

    def on_train_epoch_start(self) -> None:
        torch.manual_seed(hash((self.config.seed, self.current_epoch, self.global_rank)) % 2**32)
        self.sums.clear()
        self.started = time.perf_counter()

    def training_step(self, step: Step, number: int) -> Tensor:
        done, steps = (
            self.current_epoch * len(self.periods) + number,
            self.epochs * len(self.periods),
        )
        for group, rate in zip(self.trainer.optimizers[0].param_groups, self.rates, strict=True):
            group["lr"] = rate * schedule(done, steps)
        temporal, weights = self.network.temporal, [*self.network.parameters()]

        def learn(members: list[int]) -> tuple[Tensor, tuple[Tensor, ...]]:
            seed = hash((self.config.seed, self.current_epoch, members[0])) % 2**32
            Dropout.generator.set(torch.Generator(self.device).manual_seed(seed))
            loss = self._losses(self.network, self.periods, members)["loss"] * step.scale
            Dropout.generator.set(None)
            return loss.detach(), torch.autograd.grad(loss, weights, allow_unused=True)

        temporal.memory = self.config.trainer.memory or temporal.config.memory
        losses, gradients = zip(*self.map(learn, self._shards(step)), strict=True)
        temporal.memory = temporal.config.memory
        if not (loss := torch.stack(losses).sum()).isfinite():
            raise PitchMambaError("trainer.learning_rate: training diverged. Try a lower rate.")
        self.sums["train_loss"] += loss.item() / len(self.periods) / self.trainer.world_size
        return WithGradients.apply(loss, gradients, *weights)

    @torch.no_grad()
    def on_train_batch_end(self, *_: Any) -> None:
        """A running average of the weights is what is validated and kept. It forgets fast at first."""
        steps = self.config.trainer.averaging_epochs * len(self.periods)
        rate = max(1 / max(1.0, steps), 5 / (4 + self.global_step))
        torch._foreach_lerp_([*self.average.parameters()], [*self.network.parameters()], rate)

    def validation_step(self, step: Step, number: int) -> None:
        for name, value in self._validated(step).items():
            self.sums[f"val_{name}"] += value

    def on_train_epoch_end(self) -> None:
        totals = self.trainer.strategy.reduce(
            torch.tensor([*self.sums.values()], device=self.device), reduce_op="sum"
        )
        epoch = dict(zip(self.sums, totals.tolist(), strict=True))
        epoch |= {"epoch": self.current_epoch + 1, "seconds": time.perf_counter() - self.started}
        self.history.append(epoch)
        if self._check_patience() == 0:
            self.best = copy.deepcopy(self.average.state_dict())
        self.log_dict({k: v for k, v in epoch.items() if k.endswith("_loss")}, prog_bar=True)
        if self.trainer.is_global_zero:
            self.on_epoch(epoch)
            if self.config.trainer.progress and not self.trainer.progress_bar_callback:
                shown = (f"{k} {v:.4f}" for k, v in epoch.items() if k.endswith("_loss"))
                log.info("Epoch %d of %d: %s", epoch["epoch"], self.epochs, ", ".join(shown))

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["progress"], checkpoint["format"] = (self.history, self.best), FORMAT_VERSION

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        names = {id(weight): name for name, weight in self.network.named_parameters()}
        groups = make_optimiser(self.network, self.config.trainer, 0, False).param_groups
        migrations.checkpoint(checkpoint, [[names[id(w)] for w in g["params"]] for g in groups])
        shapes = {name: value.shape for name, value in checkpoint["state_dict"].items()}
        if shapes != {name: value.shape for name, value in self.state_dict().items()}:
            raise PitchMambaError(
                f"{self.trainer.ckpt_path}: from a run with other data or settings."
            )
        self.history, self.best = checkpoint["progress"]
        self._check_patience()  # a run that had stopped early must not go on

    @torch.no_grad()
    def mean_loss(self) -> float:
        """On the validation matches, of the weights as they stand."""
        return sum(self._validated(step)["loss"] for step in self.held_out or ())

    def _validated(self, step: Step) -> dict[str, float]:
        """The step's part of each head's mean."""
        periods = self.held_out
        assert periods is not None
        parts = self.map(
            lambda members: self._losses(self.average.eval(), periods, members), self._shards(step)
        )
        share = bool(step.scale) / periods.lengths.sum()
        return {name: share * sum(part[name].item() for part in parts) for name in parts[0]}

    def _shards(self, step: Step) -> list[list[int]]:
        return [some for i in range(self.workers) if (some := step.members[i :: self.workers])]

    def _check_patience(self) -> int:
        """Stop if the best epoch is too long ago, and return how long. Without validation, the last is best."""
        losses = [epoch.get("val_loss", -epoch["epoch"]) for epoch in self.history]
        since = len(losses) - 1 - losses.index(min(losses))
        self.trainer.should_stop = since >= self.config.trainer.patience
        return since

    def _losses(self, network: Network, periods: Periods, members: list[int]) -> dict[str, Tensor]:
        nll: defaultdict[str, Any] = defaultdict(int)
        for batch in periods.batches(members, rounded=self.half_precision):
            batch = to_device(batch, self.device)
            told = links(network, self.run.featuriser.heads, batch)
            for name, truth in (
                taught(told, batch, network.sizes).items() if network.training else ()
            ):
                told[name] = told[name]._replace(truth=truth)
            for name, link in told.items():
                nll[name] += link.nll()
        weight = self.config.trainer.weight
        return nll | {"loss": torch.stack([weight(name) * v for name, v in nll.items()]).sum()}


def fit(
    run: Run,
    train: Periods,
    validation: Periods | None,
    checkpoint: Path | None = None,
    on_epoch: Callable[[Epoch], None] = lambda epoch: None,
) -> list[Epoch] | None:
    """Train in place, from ``checkpoint`` if it exists. Returns the history in the first process."""
    config, settings, network = run.config, run.config.trainer, run.network.train().requires_grad_()
    learner, processes = (
        Learner(run, train, validation, on_epoch),
        settings.devices * settings.num_nodes,
    )
    untouched = copy.deepcopy(network.state_dict())
    # Bars are for terminals and notebooks. A log file gets one line for each epoch.
    bars = settings.progress and (sys.stdout.isatty() or "ipykernel" in sys.modules)
    callbacks: list[L.Callback] = [TQDMProgressBar(refresh_rate=10)] if bars else []
    if checkpoint:  # Lightning writes it atomically
        callbacks.append(
            ModelCheckpoint(
                checkpoint.parent,
                checkpoint.stem,
                enable_version_counter=False,
                save_on_train_epoch_end=True,
            )
        )
    keep_freed_memory()
    with _quiet(), torch.random.fork_rng(), side_by_side(learner.workers) as learner.map:
        to_beat = learner.mean_loss() if config.init and validation else math.inf
        trainer = L.Trainer(
            accelerator=pick_device(settings.accelerator).type,
            devices=settings.devices,
            num_nodes=settings.num_nodes,
            strategy="ddp_find_unused_parameters_true" if processes > 1 else "auto",
            # A run of one process is no part of a cluster's job, whatever started it.
            plugins=None if processes > 1 else [LightningEnvironment()],
            precision=pick_precision(settings),
            max_epochs=learner.epochs,
            callbacks=callbacks,
            logger=False,
            enable_checkpointing=checkpoint is not None,
            enable_model_summary=False,
            enable_progress_bar=bars,
            num_sanity_val_steps=0,
            reload_dataloaders_every_n_epochs=1,
            use_distributed_sampler=False,
        )
        resumes = checkpoint if checkpoint and checkpoint.exists() else None
        if resumes:
            _check_checkpoint(resumes)
        with _stopping_as_signalled(trainer):
            trainer.fit(learner, val_dataloaders=validation, ckpt_path=resumes, weights_only=True)
    gained = min(epoch.get("val_loss", 0) for epoch in learner.history) <= to_beat
    if not gained:
        log.warning("No epoch validated better than %s, so its weights are kept.", config.init)
    network.load_state_dict(learner.best if gained else untouched)
    network.eval().requires_grad_(False)
    return learner.history if trainer.is_global_zero else None


def _check_checkpoint(path: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            whole = archive.testzip() is None
    except Exception:  # damage shows in any way
        whole = False
    if not whole:
        raise PitchMambaError(f"{path}: cut short or damaged. Delete it, and the run starts again.")


@contextmanager
def _stopping_as_signalled(trainer: L.Trainer) -> Iterator[None]:
    """Lightning turns Ctrl-C into exit status 1 and SIGTERM into 0, and then ignores Ctrl-C."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SystemExit as stop:
        if isinstance(stop.__context__, KeyboardInterrupt):
            signal.signal(signal.SIGINT, handler)
            raise KeyboardInterrupt from None
        if trainer.received_sigterm:
            raise SystemExit(128 + signal.SIGTERM) from None
        raise


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide Lightning's notices about its own set-up."""
    loggers = [logging.getLogger(f"lightning.{name}") for name in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            for logger in loggers:
                logger.setLevel(logging.WARNING)
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
