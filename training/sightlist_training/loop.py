"""The one training loop."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.amp.grad_scaler import GradScaler
from torch.nn.parallel import DistributedDataParallel

from sightlist.arrays import Image
from sightlist.errors import SettingsError
from sightlist_export.progress import Progress
from sightlist_training import checkpoints
from sightlist_training.batches import batches
from sightlist_training.checkpoints import Checkpoint
from sightlist_training.machine import Machine
from sightlist_training.recipes import Recipe
from sightlist_training.task import Objective, Task, normalised

log = logging.getLogger("sightlist")

_LONGEST_GRADIENT = 10.0


class Trainer:
    def __init__(self, task: Task, objective: Objective, recipe: Recipe, machine: Machine) -> None:
        if recipe.batch % machine.processes or recipe.batch < 2 * machine.processes:
            raise SettingsError(
                f"A batch of {recipe.batch} does not give {machine.processes} processes equal "
                "shares of two or more. Use --set batch=N."
            )
        if machine.processes > 1 and machine.device.type == "cuda":  # shares can be tiny
            nn.SyncBatchNorm.convert_sync_batchnorm(objective)  # type: ignore[no-untyped-call]
        self._task, self._recipe, self._machine = task, recipe, machine
        self._objective = objective.to(machine.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._optimiser = _optimiser(objective, recipe)
        self._scaler = GradScaler(enabled=machine.arithmetic == torch.float16)
        self.step = 0
        self.history: list[dict[str, float]] = []
        """At each validation: the step, the mean losses since the last, and the task's figures."""

    def restore(self, checkpoint: Checkpoint) -> None:
        self.step, self.history = checkpoint["step"], checkpoint["history"]
        self._objective.network.load_state_dict(checkpoint["network"])
        self._objective.loss.load_state_dict(checkpoint["loss"])
        self._optimiser.load_state_dict(checkpoint["optimiser"])
        if checkpoint["scaler"]:
            self._scaler.load_state_dict(checkpoint["scaler"])

    def run(self, file: Path, settings: dict[str, Any], workers: int, progress: Progress) -> None:
        """To the recipe's last step. The first process validates, and writes checkpoints."""
        recipe, machine, losses = self._recipe, self._machine, []
        model = self._objective
        model = DistributedDataParallel(model) if machine.processes > 1 else model
        for batch in batches(self._task, recipe, machine, self.step, workers):
            terms = self._learn(model, batch)
            losses.append(list(terms.values()))
            progress(f"Training, loss {sum(terms.values()):.3f}", self.step, recipe.steps)
            if self.step % recipe.validate_every == 0 or self.step == recipe.steps:
                if not machine.rank:
                    means = dict(zip(terms, np.mean(losses, axis=0).tolist(), strict=True))
                    try:
                        self._validate({f"{name}_loss": mean for name, mean in means.items()})
                    finally:
                        checkpoints.save(file, self._checkpoint(settings))
                losses.clear()

    def _learn(self, model: nn.Module, batch: list[Tensor]) -> dict[str, float]:
        machine, optimiser, scaler = self._machine, self._optimiser, self._scaler
        seeds = np.random.SeedSequence([self._recipe.seed, 2, self.step, machine.rank])
        torch.manual_seed(int(seeds.generate_state(1)[0]))  # for backbones with dropout
        for group in optimiser.param_groups:
            group["lr"] = self._recipe.rate_at(self.step)
        model.train()
        with machine.autocast():
            terms = model(*batch)
        losses = torch.stack(list(terms.values()))
        means = machine.mean(losses.detach().clone())
        if not means.isfinite().all():
            raise SettingsError(
                f"The loss is not finite at step {self.step + 1:,}. Start again in another "
                "--out, with a lower --set rate=R or with --set warm_up=STEPS."
            )
        optimiser.zero_grad()
        torch.autograd.backward(scaler.scale(losses.sum()))
        scaler.unscale_(optimiser)
        nn.utils.clip_grad_norm_(model.parameters(), _LONGEST_GRADIENT)
        scaler.step(optimiser)
        scaler.update()
        self.step += 1
        return dict(zip(terms, means.tolist(), strict=True))

    def _validate(self, losses: dict[str, float]) -> None:
        self._objective.eval()
        figures = losses | self._task.validate(self._predict)
        self.history.append({"step": self.step} | {k: round(v, 5) for k, v in figures.items()})
        shown = ", ".join(f"{name} {value:.4f}" for name, value in figures.items())
        log.info("Step %s of %s: %s", f"{self.step:,}", f"{self._recipe.steps:,}", shown)

    def _predict(self, images: Sequence[Image]) -> list[Tensor]:
        batch = torch.from_numpy(np.stack(images)).to(self._machine.device)
        with torch.no_grad(), self._machine.autocast():
            return [part.float().cpu() for part in self._objective.network(normalised(batch))]

    def _checkpoint(self, settings: dict[str, Any]) -> Checkpoint:
        return Checkpoint(
            settings=settings,
            step=self.step,
            history=self.history,
            network=self._objective.network.state_dict(),
            loss=self._objective.loss.state_dict(),
            optimiser=self._optimiser.state_dict(),
            scaler=self._scaler.state_dict(),
        )


def _optimiser(model: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    """Biases, normalisation and PReLU's slopes do not decay."""
    groups = [
        {"params": [p for p in model.parameters() if (p.ndim > 1) == decays], "weight_decay": decay}
        for decays, decay in ((True, recipe.weight_decay), (False, 0.0))
    ]
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(groups, recipe.rate, momentum=0.9)
    return torch.optim.AdamW(groups, recipe.rate, fused=True)
