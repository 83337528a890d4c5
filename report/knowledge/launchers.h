// The packages that run the user's code, or are libraries that also have a command. To be started
// by one of them does not make it the user's own code.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace leakline {

// clang-format off
inline constexpr auto kLaunchers = std::to_array<std::string_view>({
    "IPython", "_pytest", "absl", "accelerate", "airflow", "celery", "click", "colossalai",
    "composer", "coverage", "dask", "debugpy", "deepspeed", "distributed", "dvc", "fire", "flask",
    "gunicorn", "horovod", "hydra", "ipykernel", "ipykernel_launcher", "jax", "joblib", "lightning",
    "lightning_fabric", "luigi", "mlflow", "mpi4py", "nbclient", "nbconvert", "nose2", "notebook",
    "optuna", "papermill", "pip", "pyspark", "pytest", "pytorch_lightning", "ray", "sklearn",
    "streamlit", "submitit", "tensorboard", "tensorflow", "torch", "transformers", "typer",
    "uvicorn", "wandb"});
// clang-format on

constexpr bool is_launcher(std::string_view package) {
  return package.starts_with("jupyter") || std::ranges::count(kLaunchers, package) != 0;
}

}  // namespace leakline
