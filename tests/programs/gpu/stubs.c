// Exports the driver's names, and loads the driver when one is called, as TensorFlow does.
#include <dlfcn.h>
#include <stddef.h>

static void* in_driver(const char* name) { return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name); }

int cuMemAlloc_v2(void* result, size_t bytes) {
  return ((__typeof__(cuMemAlloc_v2)*)in_driver("cuMemAlloc_v2"))(result, bytes);
}

int cuGetProcAddress_v2(const char* name, void** found, int release, size_t flags, int* status) {
  return ((__typeof__(cuGetProcAddress_v2)*)in_driver("cuGetProcAddress_v2"))(name, found, release,
                                                                              flags, status);
}

// Taking their addresses binds the names as the library is loaded.
void* const functions[] = {cuMemAlloc_v2, cuGetProcAddress_v2};
