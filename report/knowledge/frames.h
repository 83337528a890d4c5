// What a frame of a well-known library says about the code beneath it.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace leakline {

// What a loop does for the job. The later the value, the surer it is that the loop is the job's
// main work.
enum class Work : uint8_t {
  none,
  infers,
  fits,  // a whole model in one call, and that model may grow as it does
  trains,
  serves,
};

enum class Sign : uint8_t {
  none,
  starts_task,  // the user's code beneath it is a task of its own, such as a coroutine
  calls_back,   // the user's code beneath it serves the library, which is not at work for it
  loads_code,
  receives_batch,  // from a DataLoader's worker
  compiles_for_jax,
  makes_temporary_name,
  runs_rank,  // each process that runs under it is a rank
  joins_ray,  // a driver, whose work then runs in processes that it does not start
};

struct KnownFrame {
  std::string_view path;      // a part of its file's path
  std::string_view function;  // the start of its name, without the class; empty for any
  Work work = Work::none;
  Sign sign = Sign::none;
};

inline constexpr auto kKnownFrames = std::to_array<KnownFrame>({
    {"/torch/autograd/__init__.py", "backward", Work::trains},
    {"/torch/autograd/__init__.py", "grad", Work::trains},
    {"/torch/optim/optimizer.py", "wrapper", Work::trains},
    {"/keras/src/backend/", "fit", Work::trains},
    {"/keras/src/backend/", "train_on_batch", Work::trains},
    {"/keras/src/engine/training.py", "fit", Work::trains},
    {"/tensorflow/python/eager/backprop.py", "gradient", Work::trains},
    {"/jax/_src/api.py", "value_and_grad_f", Work::trains},
    {"/optax/", "apply_updates", Work::trains},
    {"/sklearn/linear_model/", "partial_fit", Work::trains},
    {"/sklearn/neural_network/", "partial_fit", Work::trains},
    {"/sklearn/", "fit", Work::fits},
    {"/sklearn/", "partial_fit", Work::fits},
    {"/xgboost/training.py", "train", Work::fits},
    {"/xgboost/core.py", "update", Work::fits},
    {"/lightgbm/engine.py", "train", Work::fits},
    {"/catboost/core.py", "_train", Work::fits},
    {"/torch/nn/modules/module.py", "_call_impl", Work::infers},
    {"/keras/src/backend/", "predict", Work::infers},
    {"/keras/src/backend/", "evaluate", Work::infers},
    {"/onnxruntime/capi/", "run", Work::infers},
    {"/sklearn/", "predict", Work::infers},
    {"/xgboost/", "predict", Work::infers},

    {"/uvicorn/protocols/", "run_asgi", Work::serves, Sign::starts_task},
    {"/starlette/routing.py", "app", Work::serves, Sign::starts_task},
    {"/aiohttp/web_protocol.py", "_handle_request", Work::serves, Sign::starts_task},
    {"/flask/app.py", "dispatch_request", Work::serves, Sign::starts_task},
    {"/django/core/handlers/base.py", "_get_response", Work::serves, Sign::starts_task},
    {"/tornado/web.py", "_execute", Work::serves, Sign::starts_task},
    {"/grpc/_server.py", "_call_behavior", Work::serves, Sign::starts_task},
    {"/socketserver.py", "finish_request", Work::serves, Sign::starts_task},
    {"/asyncio/events.py", "_run", Work::none, Sign::starts_task},
    {"/IPython/core/interactiveshell.py", "run_code", Work::none, Sign::starts_task},

    {"/concurrent/futures/_base.py", "_invoke_callbacks", Work::none, Sign::calls_back},
    {"/joblib/parallel.py", "dispatch_next", Work::none, Sign::calls_back},
    {"/multiprocessing/pool.py", "_handle_", Work::none, Sign::calls_back},
    {"<frozen importlib", "", Work::none, Sign::loads_code},
    {"/torch/multiprocessing/reductions.py", "rebuild_storage_f", Work::none, Sign::receives_batch},
    {"/jax/_src/", "backend_compile", Work::none, Sign::compiles_for_jax},
    {"/tempfile.py", "", Work::none, Sign::makes_temporary_name},
    {"File.java", "createTempFile", Work::none, Sign::makes_temporary_name},
    {"TempFileHelper.java", "create", Work::none, Sign::makes_temporary_name},
    {"torch/multiprocessing/spawn.py", "_wrap", Work::none, Sign::runs_rank},
    {"/ray/_private/worker.py", "connect", Work::none, Sign::joins_ray},
    {"/ray/util/client/worker.py", "_connect_channel", Work::none, Sign::joins_ray},
});

// A row with no work and no sign if the frame is not known.
constexpr KnownFrame known_frame(std::string_view path, std::string_view function) {
  function.remove_prefix(function.rfind('.') + 1);
  for (const KnownFrame& row : kKnownFrames) {
    if (function.starts_with(row.function) && path.find(row.path) != std::string_view::npos)
      return row;
  }
  return {};
}

}  // namespace leakline
