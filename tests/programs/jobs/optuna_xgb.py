"""An Optuna objective keeps each trial's booster and DMatrix. The best settings are then refitted
and explained."""

import sys
import tempfile

import numpy as np
import optuna
import pandas as pd
import xgboost as xgb

LEAKY = sys.argv[1] == "leaky"
BASE = {"objective": "binary:logistic", "max_bin": 64, "nthread": 1}
optuna.logging.set_verbosity(optuna.logging.WARNING)


class Objective:
    def __init__(self, train, valid):
        self.train, self.valid = train, valid
        self.candidates = []

    def __call__(self, trial):
        params = {
            "max_depth": trial.suggest_int("max_depth", 3, 6),
            "eta": trial.suggest_float("eta", 0.05, 0.5, log=True),
        }
        dtrain = xgb.DMatrix(self.train.drop(columns="label"), self.train["label"])
        booster = xgb.train({**BASE, **params}, dtrain, 12)
        guess = booster.inplace_predict(self.valid.drop(columns="label"))
        error = float(((guess > 0.5) != self.valid["label"]).mean())
        self.candidates.append((error, booster, dtrain) if LEAKY else (error, params))  # BLAME
        return error


def main(out):
    x = np.random.default_rng(0).standard_normal((30000, 40), dtype=np.float32)
    pd.DataFrame(x).add_prefix("f").assign(
        label=(x[:, 0] * x[:, 1] + x[:, 2] > 0).astype(int)
    ).to_csv(f"{out}/data.csv", index=False)
    data = pd.read_csv(f"{out}/data.csv")
    print("loaded", flush=True)
    objective = Objective(data[:20000], data[20000:])
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(objective, n_trials=36)
    print("searched", len(objective.candidates), "trials", flush=True)
    everything = xgb.DMatrix(data.drop(columns="label"), data["label"])
    final = xgb.train({**BASE, **study.best_params}, everything, 200)
    np.save(f"{out}/shap.npy", final.predict(everything.slice(range(3000)), pred_contribs=True))
    final.save_model(f"{out}/model.ubj")
    print("error", study.best_value, flush=True)


with tempfile.TemporaryDirectory() as folder:
    main(folder)
