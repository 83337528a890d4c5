"""No leak: XGBoost trains and saves a model for each of several folds, with an evaluation set and
early stopping. The optional argument multiplies the length of the run."""

import os
import sys
import tempfile

import numpy as np
import xgboost as xgb
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold

PARAMS = {"objective": "binary:logistic", "eval_metric": "auc", "eta": 0.1, "subsample": 0.8}


def main(scale):
    x, y = make_classification(20_000, 40, n_informative=20, flip_y=0.05, random_state=0)
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=max(1, round(2 * scale)), random_state=0)
    scores = []
    with tempfile.TemporaryDirectory() as folder:
        for fold, (train_rows, valid_rows) in enumerate(folds.split(x, y)):
            train = xgb.DMatrix(x[train_rows], y[train_rows])
            valid = xgb.DMatrix(x[valid_rows], y[valid_rows])
            booster = xgb.train(
                PARAMS,
                train,
                num_boost_round=50,
                evals=[(valid, "valid")],
                early_stopping_rounds=20,
                verbose_eval=False,
            )
            scores.append(roc_auc_score(y[valid_rows], booster.predict(valid)))
            booster.save_model(os.path.join(folder, f"fold-{fold}.ubj"))
    print(f"AUC {np.mean(scores):.3f}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1)
