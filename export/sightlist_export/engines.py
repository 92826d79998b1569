"""Engines that have passed the gate, built on first use and kept in the cache."""

import hashlib
import json
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sightlist_export import builder, cache
from sightlist_export.card import AnyCard, EmbedderCard
from sightlist_export.cuda import Gpu
from sightlist_export.errors import DeviceError, OutOfMemoryError
from sightlist_export.executor import Executor
from sightlist_export.gate import Gate
from sightlist_export.model import GRAPH_VERSION, Model, Precision
from sightlist_export.profiles import Profile
from sightlist_export.progress import Progress, quietly
from sightlist_export.report import GateError, Verdict

log = logging.getLogger("sightlist")


@dataclass(frozen=True)
class Engine:
    plan: bytes
    rung: int

    def pack(self) -> bytes:
        return bytes([self.rung]) + self.plan

    @classmethod
    def unpack(cls, content: bytes) -> "Engine":
        return cls(content[1:], content[0])


class Recipe:
    """One model at one precision, for one GPU and profile. The GPU's context must be current."""

    def __init__(
        self, gpu: Gpu, model: Model[AnyCard], precision: Precision, profile: Profile
    ) -> None:
        self._gpu, self._model, self._precision = gpu, model, precision
        self.profile = profile if model.batches else profile.singly()
        self.name = f"{model.card.name}-{precision}-{profile.label}"
        self._rungs = builder.ladder(gpu.trt, precision)
        graph = hashlib.sha256(model.graph(precision)).hexdigest()
        options = GRAPH_VERSION, builder.WORKSPACE, list(map(str, self._rungs))
        key = json.dumps([graph, gpu.identity, self.profile.shapes(), options])
        self._folder = model.cache / "engines"
        self._path: Path = self._folder / f"{self.name}-{hashlib.sha256(key.encode()).hexdigest()}"

    def load(self, gate: Callable[[], Gate], progress: Progress = quietly) -> Executor:
        """From the cache. An engine that is missing, cut short or stale is built first."""
        loaded = []

        def usable(content: bytes) -> bool:
            try:
                loaded.append(self._executor(Engine.unpack(content).plan))
            except OutOfMemoryError:
                raise
            except DeviceError as error:
                log.warning("The cached engine %s is stale. %s", self.name, error)
            return bool(loaded)

        def build() -> bytes:
            log.info(
                "Building the engine %s for %s. This takes minutes, once.",
                self.name,
                self._gpu.name,
            )
            return self.build(gate(), progress)[0].pack()

        content = cache.cached(self._path, build, usable)
        return loaded[0] if loaded else self._executor(Engine.unpack(content).plan)

    def obtain(self, gate: Gate, progress: Progress) -> tuple[Engine, Verdict]:
        """The cached engine if it passes this gate too, or else a new one, not yet kept."""
        if content := cache.read(self._path):
            engine = Engine.unpack(content)
            with suppress(DeviceError):
                if not (verdict := self._judge(gate, engine)).failures:
                    return engine, verdict
        return self.build(gate, progress)

    def build(self, gate: Gate, progress: Progress) -> tuple[Engine, Verdict]:
        """Climb down the ladder until an engine builds and passes."""
        failures, verdicts = [], []
        for rung in self._rungs:
            if rung.uses_fp16 and not gate.fp16_range.passed:
                verdict = Verdict(self._model.card.name, str(rung), 0, [gate.fp16_range])
            else:
                try:
                    engine = Engine(self._plan(rung, progress), rung.number)
                    verdict = self._judge(gate, engine)
                except OutOfMemoryError:
                    raise
                except DeviceError as error:
                    failures.append(f"{self.name}, {rung}: {error}")
                    continue
                if not verdict.failures:
                    for failure in failures:
                        log.warning("%s. Built on %s instead.", failure.rstrip("."), rung)
                    return engine, verdict
            failures.append(verdict.failures[0])
            verdicts.append(verdict)
        if verdicts:
            raise GateError(failures, verdicts)
        raise DeviceError("\n  ".join(["No engine could be built:", *failures]))

    def keep(self, engine: Engine) -> None:
        cache.write(self._path, engine.pack())

    def _plan(self, rung: builder.Rung, progress: Progress) -> bytes:
        def titled(phase: str, done: int, total: int) -> None:
            progress(f"{self.name}: {phase}", done, total)

        graph = self._model.graph(rung.form)
        return builder.build(self._gpu, graph, rung, self.profile, self._folder, titled)

    def _judge(self, gate: Gate, engine: Engine) -> Verdict:
        subject = f"{self._precision} engine {self.profile.label}, rung {engine.rung}"
        side = self.profile.width if self.profile.fixed else None
        return gate.judge(subject, self._executor(engine.plan).run, side)

    def _executor(self, plan: bytes) -> Executor:
        embeds = isinstance(self._model.card, EmbedderCard)
        outputs = ("embeddings",) if embeds else ("scores", "offsets")
        return Executor(self._gpu, plan, self.profile, outputs)
