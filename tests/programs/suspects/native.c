// The extension of a library that has one of each mistake in counting references.
#include <Python.h>

static PyObject* keep(PyObject* module, PyObject* argument) {
  Py_INCREF(argument);
  Py_RETURN_NONE;
}

static PyObject* read_only(PyObject* module, PyObject* argument) { Py_RETURN_NONE; }

static PyObject* drop_result(PyObject* module, PyObject* function) {
  if (PyObject_CallObject(function, NULL) == NULL) return NULL;
  Py_RETURN_NONE;
}

static PyObject* make(PyObject* module, PyObject* size) {
  const Py_ssize_t length = PyLong_AsSsize_t(size);
  PyObject* made = PyBytes_FromStringAndSize(NULL, length);
  if (made != NULL) memset(PyBytes_AsString(made), 1, length);
  return made;
}

static PyObject* make_and_keep(PyObject* module, PyObject* size) {
  PyObject* made = make(module, size);
  Py_XINCREF(made);
  return made;
}

static PyObject* drop_temporary(PyObject* module, PyObject* size) {
  return make(module, size) == NULL ? NULL : make(module, size);
}

static PyObject* drop_block(PyObject* module, PyObject* size) {
  void* volatile block = malloc(PyLong_AsSize_t(size));
  memset(block, 1, PyLong_AsSize_t(size));
  block = NULL;
  Py_RETURN_NONE;
}

// For ctypes. The caller has to free it.
void* new_buffer(size_t size) { return memset(malloc(size), 1, size); }

PyMODINIT_FUNC PyInit__native(void) {
  static PyMethodDef methods[] = {{"keep", keep, METH_O},
                                  {"read_only", read_only, METH_O},
                                  {"drop_result", drop_result, METH_O},
                                  {"make_and_keep", make_and_keep, METH_O},
                                  {"drop_temporary", drop_temporary, METH_O},
                                  {"drop_block", drop_block, METH_O},
                                  {NULL}};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_native", NULL, 0, methods};
  return PyModuleDef_Init(&definition);
}
