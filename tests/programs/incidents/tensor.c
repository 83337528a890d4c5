// A stand-in for a framework's native core: tensors that a binding must free by hand.
// build: cc -O2 -g -shared -fPIC tensor.c -o libtensor.so
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

void* tensor_new(size_t bytes) {
  void* data = NULL;
  if (posix_memalign(&data, 64, bytes) != 0) abort();
  return memset(data, 1, bytes);
}

void tensor_free(void* data) { free(data); }

// JNI entry points for class Native. They use neither `env` nor `self`, so they need no jni.h.
int64_t Java_Native_create(void* env, void* self, int64_t bytes) {
  (void)env, (void)self;
  volatile int64_t handle = (int64_t)tensor_new((size_t)bytes);
  return handle;
}

void Java_Native_destroy(void* env, void* self, int64_t handle) {
  (void)env, (void)self;
  tensor_free((void*)handle);
}
