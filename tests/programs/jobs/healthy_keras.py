"""No leak: Keras fits a classifier on JAX, with validation and the usual callbacks. The optional
argument multiplies the length of the run."""

import os
import sys
import tempfile

import numpy as np


def main(scale):
    with tempfile.TemporaryDirectory() as folder:
        # Keras picks its backend and writes a settings file when it is imported.
        os.environ["KERAS_BACKEND"] = "jax"
        os.environ["KERAS_HOME"] = folder
        import keras

        keras.utils.set_random_seed(0)
        labels = np.random.randint(10, size=2400, dtype="int32")
        images = np.random.randn(2400, 16, 16, 1) + 0.2 * labels.reshape(-1, 1, 1, 1)
        model = keras.Sequential(
            [
                keras.Input((16, 16, 1)),
                keras.layers.Conv2D(16, 3, activation="relu"),
                keras.layers.MaxPooling2D(),
                keras.layers.Flatten(),
                keras.layers.Dropout(0.2),
                keras.layers.Dense(64, activation="relu"),
                keras.layers.Dense(10, activation="softmax"),
            ]
        )
        model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
        history = model.fit(
            images.astype("float32"),
            labels,
            epochs=round(10 * scale),
            validation_split=0.2,
            callbacks=[
                keras.callbacks.ModelCheckpoint(os.path.join(folder, "model.keras")),
                keras.callbacks.CSVLogger(os.path.join(folder, "log.csv")),
                keras.callbacks.ReduceLROnPlateau(patience=3, min_lr=1e-5),
            ],
            verbose=0,
        )
    print(f"accuracy {history.history['val_accuracy'][-1]:.2f}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1)
