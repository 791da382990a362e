"""What the linear and the kernel SVM share: a machine for each pair of classes."""

from collections.abc import Callable

import numpy as np

from linmodlib._types import Array
from linmodlib.certificate import Certificate
from linmodlib.models._base import TrainingSet
from linmodlib.models._one_vs_one import OneVsOneClassifier, Pair, worst_of
from linmodlib.solvers.pairs.machines import Machines

PairFit = tuple[Array, float, Array | None, Certificate]  # beta, b and any w


class SupportVectorClassifier(OneVsOneClassifier):
    """A classifier whose pairs each have multipliers."""

    def _complete(
        self,
        machines: Machines,
        data: TrainingSet,
        fit: Callable[[Pair], PairFit],
        *,
        threaded: bool = False,
    ) -> Certificate:
        """Fit the unsolved pairs, keep the support vectors, and judge the worst."""

        def record(pair: Pair) -> None:
            beta, b, w, machines.certificates[pair.place] = fit(pair)
            sign, kept = pair.orientation, beta.nonzero()[0]
            rows = kept if isinstance(pair.rows, slice) else pair.rows[kept]
            machines.add_terms(pair.place, rows, sign * beta[kept])
            machines.b[pair.place] = sign * b
            machines.w[pair.place] = 0.0 if w is None else sign * w

        self._fit_each_pair(data, record, machines.unsolved(), threaded=threaded)
        # Adding zero turns -0.0 into 0.0, which prints better.
        machines.w += 0.0
        machines.b += 0.0
        support, self.dual_coef_ = machines.expansion(len(data.y))
        self.n_support_ = np.bincount(data.y[support], minlength=len(self.classes_))
        self.support_vectors_ = data.X[support]
        self.support_ = data.positions(support)
        return worst_of(list(machines.certificates.values()))
