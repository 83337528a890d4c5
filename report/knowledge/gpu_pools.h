// The libraries that keep GPU or pinned memory in a pool whose single buffers we cannot see.
#pragma once

#include "interpose/format/kinds.h"

namespace leakline {

struct GpuPool {
  std::string_view library;
  Kind kind;
  std::array<std::string_view, 3> marks;  // one of them is in the path of each of its binaries
  std::string_view to_be_exact;           // empty if there is no way
  bool takes_the_card = false;            // at its start, so that a leak inside it shows no growth
};

inline constexpr auto kGpuPools = std::to_array<GpuPool>({
    {"JAX",
     Kind::gpu,
     {"/jax_plugins/", "/jaxlib/", "xla_cuda_plugin"},
     "set XLA_PYTHON_CLIENT_ALLOCATOR=platform",
     true},
    {"TensorFlow", Kind::gpu, {"libtensorflow_"}, "set TF_GPU_ALLOCATOR=cuda_malloc_async", true},
    {"RMM", Kind::gpu, {"librmm", "/rmm/"}, "call rmm.reinitialize(pool_allocator=False)"},
    {"CuPy", Kind::gpu, {"/cupy/cuda/memory."}, "call cupy.cuda.set_allocator(None)"},
    {"CuPy",
     Kind::pinned,
     {"/cupy/cuda/pinned_memory."},
     "call cupy.cuda.set_pinned_memory_allocator(None)"},
    // Only a release whose allocator does not report its tensors gets here.
    {"PyTorch", Kind::gpu, {"libc10_cuda."}, "set PYTORCH_NO_CUDA_MEMORY_CACHING=1"},
    {"PyTorch", Kind::pinned, {"libtorch_cuda."}, ""},
});

}  // namespace leakline
