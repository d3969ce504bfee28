"""Print a small SVM problem with LIBLINEAR's solution, which our solver's test must reproduce.

Usage: python scripts/liblinear_case.py > tests/data/liblinear.json
"""

import json

import numpy as np
from liblinear.liblinearutil import train  # type: ignore[import-untyped]

SAMPLES, FEATURES = 150, 70
COST, BIAS_FEATURE = 0.003, 10.0


def main() -> None:
    random = np.random.default_rng(0)
    positive = random.random(SAMPLES) < 0.3
    # The classes overlap, so some samples end up on each side of the margin.
    features = random.integers(-8, 9, (SAMPLES, FEATURES)) + np.outer(positive, random.integers(0, 2, FEATURES))
    options = f"-q -s 1 -e 1e-8 -c {COST} -B {BIAS_FEATURE}"
    model = train(np.where(positive, 1, -1).tolist(), features.tolist(), options)
    weights, bias = model.get_decfun(model.get_labels().index(1))
    case = {
        "samples": list(zip(positive.tolist(), features.tolist(), strict=True)),
        "cost": COST,
        "bias_feature": BIAS_FEATURE,
        "weights": weights,
        "bias": bias,
    }
    print(json.dumps(case, separators=(",", ":")))


if __name__ == "__main__":
    main()
