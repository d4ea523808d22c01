"""What power and recovery studies share: their sizes, and their simulated tables."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import product
from typing import Any

import numpy as np

from madc import limits
from madc.arrays import Array
from madc.data.trial_types import CHOSEN_LAST
from madc.errors import ModelError
from madc.planning.experiment import Experiment
from madc.planning.runner import Chunk, chunks_of
from madc.planning.simulate import probabilities_of
from madc.seeds import generator, require_whole

Sizes = int | Sequence[int] | None


@dataclass(frozen=True, eq=False)
class StudyJob:
    experiment: Experiment
    seed: int

    def fingerprint(self) -> str:
        experiment = self.experiment
        truth = (experiment.kinds.to_dict("list"), experiment.labels, experiment.terms.model)
        values = (dict(experiment.parameters), dict(experiment.spread))
        return repr((type(self).__name__, truth, values, [getattr(self, entry.name) for entry in fields(self)[1:]]))

    def __reduce__(self) -> tuple[Any, ...]:
        # What has been worked out holds addresses of compiled code, which mean nothing in another process.
        return type(self), tuple(getattr(self, entry.name) for entry in fields(self))

    def chunks(self, trials: Sizes, subjects: Sizes, simulations: int) -> list[Chunk]:
        if CHOSEN_LAST in self.experiment.terms.types.columns:
            raise ModelError("Studies draw tables of counts, so their model cannot use chosen_last.")
        generator(self.seed)
        require_whole("simulations", simulations, 1, 1e8)
        grid = []
        for name, given, most in (("trials", trials, limits.TRIALS), ("subjects", subjects, limits.GROUPS)):
            values = np.ravel(getattr(self.experiment, name) if given is None else given).tolist() or [None]
            for value in values:
                require_whole(name, value, 1, most)
            grid.append(sorted(set(values)))
        cells = len(self.experiment.kinds) * len(self.experiment.terms.responses)
        return chunks_of([(n_trials, n_subjects) for n_subjects, n_trials in product(*grid[::-1])], simulations, cells)

    def draw(self, chunk: Chunk, trials: Array | None = None) -> tuple[Array, Array]:
        """Each simulated subject's θ and table, experiment by experiment."""
        random = generator(self.seed, *chunk[:3])
        theta = self.experiment.observers(chunk.size * chunk.subjects, random)
        trials = self.experiment.allocation(chunk.trials) if trials is None else trials
        return theta, random.multinomial(trials, probabilities_of(self.experiment, theta)).astype(float)
