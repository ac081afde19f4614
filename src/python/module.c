#include "python/extension.h"

#include "runtime/isa.h"

/* What one function made by bind() closes over. */
typedef struct {
  sure_host host;
  const sure_binding *binding;
  PyObject *owner; /* Of the host's objects. */
} closure;

static void destroy_closure(PyObject *capsule) {
  closure *bound = PyCapsule_GetPointer(capsule, NULL);
  Py_DECREF(bound->owner);
  PyMem_Free(bound);
}

static PyObject *call_closure(PyObject *capsule, PyObject *const *arguments, Py_ssize_t count) {
  const closure *bound = PyCapsule_GetPointer(capsule, NULL);
  return sure_call_operator(&bound->host, bound->binding, arguments, count);
}

static PyObject *new_function(const sure_host *host, PyObject *owner, const sure_binding *binding) {
  static PyMethodDef definition = {"kernel", (PyCFunction)(void (*)(void))call_closure,
                                   METH_FASTCALL, NULL};
  closure *bound = PyMem_Malloc(sizeof *bound);
  PyObject *capsule = bound ? PyCapsule_New(bound, NULL, destroy_closure) : PyErr_NoMemory();
  if (!capsule) {
    PyMem_Free(bound);
    return NULL;
  }
  *bound = (closure){*host, binding, Py_NewRef(owner)};
  PyObject *function = PyCFunction_New(&definition, capsule);
  Py_DECREF(capsule);
  return function;
}

/* Consumes `value`, and on failure `*dictionary` too. */
static void add_entry(PyObject **dictionary, const char *key, PyObject *value) {
  if (!value || PyDict_SetItemString(*dictionary, key, value) != 0)
    Py_CLEAR(*dictionary);
  Py_XDECREF(value);
}

static PyObject *bind(PyObject *module, PyObject *arguments) {
  (void)module;
  sure_host host = {.mirror = sure_find_mirror()};
  unsigned long long gomp_parallel;
  if (!PyArg_ParseTuple(arguments, "OOO!OOO!KO|O", &host.input_error, &host.describe, &PyTuple_Type,
                        &host.allocators, &host.threads, &host.tensor_type, &PyTuple_Type,
                        &host.dtypes, &gomp_parallel, &host.elsewhere, &host.lend_gpu))
    return NULL;
  if (PyTuple_Size(host.allocators) != SURE_DTYPE_COUNT ||
      PyTuple_Size(host.dtypes) != SURE_DTYPE_COUNT ||
      (host.tensor_type != Py_None && !PyType_Check(host.tensor_type)))
    return PyErr_Format(PyExc_TypeError, "bind: expected a type, and one entry for each of DTYPES");
  /* NOLINTNEXTLINE(performance-no-int-to-ptr): ctypes found the function. */
  host.gomp_parallel = (__typeof__(host.gomp_parallel))(uintptr_t)gomp_parallel;
  PyObject *functions = PyDict_New();
  for (int i = 0; functions && i < sure_binding_count; i++)
    add_entry(&functions, sure_bindings[i].name, new_function(&host, arguments, &sure_bindings[i]));
  return functions;
}

static PyObject *isa(PyObject *module, PyObject *unused) {
  (void)module, (void)unused;
  sure_context ctx;
  sure_context_init(&ctx);
  return Py_BuildValue("z", sure_isa(&ctx));
}

/* Consumes `item`, and on failure `*list` too. */
static void add_item(PyObject **list, PyObject *item) {
  if (!item || PyList_Append(*list, item) != 0)
    Py_CLEAR(*list);
  Py_XDECREF(item);
}

static PyObject *list_isas(void) {
  PyObject *list = PyList_New(0);
  for (int i = 0; list && sure_available_isa(i); i++)
    add_item(&list, PyUnicode_FromString(sure_available_isa(i)));
  return list;
}

static PyObject *list_dtypes(void) {
  PyObject *list = PyList_New(0);
  for (int i = 0; list && i < SURE_DTYPE_COUNT; i++)
    add_item(&list, PyUnicode_FromString(i ? sure_dtype_name((sure_dtype)i) : ""));
  return list;
}

static PyObject *list_parameters(const sure_binding *binding) {
  static const char *const kinds[] = {[SURE_INPUT] = "input",
                                      [SURE_HOST_INPUT] = "host input",
                                      [SURE_OUTPUT] = "output",
                                      [SURE_INPUT_LIST] = "input list"};
  PyObject *list = PyList_New(0);
  for (int i = 0; list && i < binding->parameter_count; i++) {
    const sure_parameter *parameter = &binding->parameters[i];
    const char *kind = kinds[parameter->kind];
    add_item(&list, Py_BuildValue("ss", parameter->name, kind ? kind : "value"));
  }
  return list;
}

static PyObject *list_operators(void) {
  PyObject *operators = PyDict_New();
  for (int i = 0; operators && i < sure_binding_count; i++)
    add_entry(&operators, sure_bindings[i].name, list_parameters(&sure_bindings[i]));
  return operators;
}

static bool add_constant(PyObject *module, const char *name, PyObject *value) {
  const bool added = PyModule_AddObjectRef(module, name, value) == 0;
  Py_XDECREF(value);
  return added;
}

PyMODINIT_FUNC PyInit__C(void) {
  static PyMethodDef functions[] = {{"bind", bind, METH_VARARGS, NULL},
                                    {"isa", isa, METH_NOARGS, NULL},
                                    {"why_unusable", sure_python_why_unusable, METH_VARARGS, NULL},
                                    {"check_faults", sure_python_check_faults, METH_VARARGS, NULL},
                                    {NULL, NULL, 0, NULL}};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "sureops._C", .m_size = -1,
                                   .m_methods = functions};
  PyObject *module = sure_intern_names() ? PyModule_Create(&definition) : NULL;
  if (module && !(add_constant(module, "VERSION", PyUnicode_FromString(SURE_VERSION)) &&
                  add_constant(module, "ISAS", list_isas()) &&
                  add_constant(module, "DTYPES", list_dtypes()) &&
                  add_constant(module, "OPERATORS", list_operators())))
    Py_CLEAR(module);
  return module;
}
