"""No leak: scikit-learn cross-validates random settings of a pipeline in two joblib workers. The
optional argument multiplies the length of the run."""

import os
import sys
import tempfile

import joblib
from scipy.stats import loguniform, randint
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.model_selection import RandomizedSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC


def main(scale):
    # The training set is over 1 MB, so joblib passes it to the workers as a memory map.
    x, y = make_classification(2000, 100, n_informative=20, n_redundant=40, random_state=0)
    train_x, test_x, train_y, test_y = train_test_split(x, y, random_state=0)
    search = RandomizedSearchCV(
        make_pipeline(StandardScaler(), PCA(), SVC()),
        {
            "pca__n_components": randint(10, 60),
            "svc__C": loguniform(0.1, 100),
            "svc__gamma": loguniform(1e-3, 0.1),
        },
        n_iter=round(10 * scale),
        n_jobs=2,
        random_state=0,
    )
    search.fit(train_x, train_y)
    with tempfile.TemporaryDirectory() as folder:
        joblib.dump(search.best_estimator_, os.path.join(folder, "model.joblib"))
    print(f"accuracy {search.score(test_x, test_y):.2f}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1)
