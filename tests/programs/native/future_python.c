// Poses as a CPython version that does not exist, with a thread state that faults when read.
// Link with -rdynamic.
#include "support.h"

const unsigned long Py_Version = 0x036300f0;
char _PyRuntime[4096];

const char* Py_GetVersion(void) { return "3.99.0 (main)"; }
int Py_IsInitialized(void) { return 1; }
int Py_IsFinalizing(void) { return 0; }
void* PyGILState_GetThisThreadState(void) { return (void*)8; }

void* _PyEval_EvalFrameDefault(void) {
  return keep(malloc(4321));  // @leak
}

int main(void) { return _PyEval_EvalFrameDefault() ? 0 : 1; }
