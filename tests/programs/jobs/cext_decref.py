"""A C extension converts its argument with PyArray_FROM_OTF and never drops that new reference,
so every batch passed to it lives for ever. The extension is built once into the temp folder."""

import hashlib
import os
import subprocess
import sys
import sysconfig
import tempfile
import time

import numpy as np

# The #line directive makes the extension's frames point at its source in this file.
SOURCE = (
    f'#line {sys._getframe().f_lineno + 2} "{os.path.abspath(__file__)}"'
    + r"""

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <Python.h>
#include <numpy/arrayobject.h>
static PyObject *utility(PyObject *self, PyObject *args) {
    PyObject *given;
    int fixed;
    if (!PyArg_ParseTuple(args, "Op", &given, &fixed)) return NULL;
    PyArrayObject *rows = (PyArrayObject *)PyArray_FROM_OTF(given, NPY_DOUBLE, NPY_ARRAY_IN_ARRAY);
    if (!rows) return NULL;
    double sum = 0, *data = PyArray_DATA(rows);
    for (npy_intp i = 0; i < PyArray_SIZE(rows); i++) sum += data[i];
    if (fixed) Py_DECREF(rows);  // BLAME
    return PyFloat_FromDouble(sum);
}
static PyMethodDef methods[] = {{"utility", utility, METH_VARARGS, NULL}, {NULL}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "solver", NULL, -1, methods};
PyMODINIT_FUNC PyInit_solver(void) { import_array(); return PyModule_Create(&module); }
"""
)


def load_solver():
    key = hashlib.sha1((SOURCE + sys.version).encode()).hexdigest()[:10]
    folder = os.path.join(tempfile.gettempdir(), "solver-" + key)
    if not os.path.exists(folder + "/solver.so"):
        os.makedirs(folder, exist_ok=True)
        includes = ["-I" + sysconfig.get_paths()["include"], "-I" + np.get_include()]
        command = ["gcc", "-g", "-O1", "-shared", "-fPIC", *includes, "-xc", "-"]
        subprocess.run([*command, "-o", folder + "/solver.so"], input=SOURCE.encode(), check=True)
    sys.path.insert(0, folder)
    import solver

    return solver


def next_batch(rng):
    return rng.standard_normal((256, 64))  # ACQUIRES


def main(fixed):
    solver, rng, best = load_solver(), np.random.default_rng(0), 0.0
    for _ in range(800):
        batch = next_batch(rng)
        best = max(best, solver.utility(batch, fixed))
        time.sleep(0.006)


main(sys.argv[1] == "fixed")
