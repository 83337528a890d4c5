// Prints what NVIDIA's own runtime answers, with whatever driver it finds.
#include <cuda_runtime_api.h>
#include <stdio.h>

int main(void) {
  int count = 0;
  void* memory = NULL;
  printf("%d\n", cudaGetDeviceCount(&count));
  printf("%d\n", cudaMalloc(&memory, 100));
  printf("%d\n", cudaMallocHost(&memory, 100));
  printf("%d\n", cudaFree(NULL));
  return 0;
}
