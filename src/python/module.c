#include "python/extension.h"

#include <string.h>

#include "runtime/isa.h"

/* What one function made by bind() closes over. */
typedef struct {
  sure_host host;
  const sure_binding *binding;
  PyObject *owner;                         /* Of the host's objects. */
  PyObject *keywords[SURE_MAX_PARAMETERS]; /* The parameters' names, interned. */
} closure;

/* How often each operator has been called. Threads share it, so each access is atomic. */
static int64_t *call_counts;

static void destroy_closure(PyObject *capsule) {
  closure *bound = PyCapsule_GetPointer(capsule, NULL);
  for (int i = 0; i < bound->binding->parameter_count; i++)
    Py_XDECREF(bound->keywords[i]);
  Py_DECREF(bound->owner);
  PyMem_Free(bound);
}

/* Returns the position of a parameter, or -1. A keyword in source code is interned, like ours. */
static int find_parameter(const closure *bound, PyObject *keyword) {
  const int count = bound->binding->parameter_count;
  for (int i = 0; i < count; i++)
    if (keyword == bound->keywords[i])
      return i;
  for (int i = 0; i < count; i++)
    if (PyUnicode_CompareWithASCIIString(keyword, bound->binding->parameters[i].name) == 0)
      return i;
  return -1;
}

static PyObject *call_closure(PyObject *capsule, PyObject *const *arguments, Py_ssize_t positional,
                              PyObject *keywords) {
  const closure *bound = PyCapsule_GetPointer(capsule, NULL);
  const sure_binding *binding = bound->binding;
  const int count = binding->parameter_count + 1;
  if (positional < 1 || positional > count)
    return PyErr_Format(PyExc_TypeError, "%s takes the caller's names and %d arguments, not %zd",
                        binding->name, binding->parameter_count, positional - 1);
  PyObject *ordered[SURE_MAX_PARAMETERS + 1] = {arguments[0]};
  for (int i = 1; i < count; i++) {
    PyObject *omitted = binding->parameters[i - 1].kind == SURE_OUTPUT ? Py_True : Py_None;
    ordered[i] = i < positional ? arguments[i] : omitted;
  }
  for (Py_ssize_t i = keywords ? PyTuple_Size(keywords) : 0; i-- > 0;) {
    PyObject *keyword = PyTuple_GetItem(keywords, i);
    const int position = find_parameter(bound, keyword) + 1;
    if (position < positional)
      return PyErr_Format(PyExc_TypeError,
                          position ? "%s got %R twice" : "%s has no parameter called %R",
                          binding->name, keyword);
    ordered[position] = arguments[positional + i];
  }
  __atomic_fetch_add(&call_counts[binding - sure_bindings], 1, __ATOMIC_RELAXED);
  return sure_call_operator(&bound->host, binding, ordered);
}

static PyObject *new_function(const sure_host *host, PyObject *owner, const sure_binding *binding) {
  static PyMethodDef definition = {"kernel", (PyCFunction)(void (*)(void))call_closure,
                                   METH_FASTCALL | METH_KEYWORDS, NULL};
  closure *bound = PyMem_Malloc(sizeof *bound);
  PyObject *capsule = bound ? PyCapsule_New(bound, NULL, destroy_closure) : PyErr_NoMemory();
  if (!capsule) {
    PyMem_Free(bound);
    return NULL;
  }
  *bound = (closure){.host = *host, .binding = binding, .owner = Py_NewRef(owner)};
  bool named = true;
  for (int i = 0; named && i < binding->parameter_count; i++) {
    bound->keywords[i] = PyUnicode_InternFromString(binding->parameters[i].name);
    named = bound->keywords[i];
  }
  PyObject *function = named ? PyCFunction_New(&definition, capsule) : NULL;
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
  if (!PyArg_ParseTuple(arguments, "OOOO!OOO!KO|O", &host.input_error, &host.allocation_error,
                        &host.describe, &PyTuple_Type, &host.allocators, &host.threads,
                        &host.tensor_type, &PyTuple_Type, &host.dtypes, &gomp_parallel,
                        &host.elsewhere, &host.lend_gpu))
    return NULL;
  if (PyTuple_Size(host.allocators) != SURE_DTYPE_COUNT ||
      PyTuple_Size(host.dtypes) != SURE_DTYPE_COUNT ||
      (host.tensor_type != Py_None && !PyType_Check(host.tensor_type)))
    return PyErr_Format(PyExc_TypeError, "bind: expected a type, and one entry for each of DTYPES");
  if (host.tensor_type != Py_None)
    sure_find_accessors(&host);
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

static PyObject *default_threads(PyObject *module, PyObject *unused) {
  (void)module, (void)unused;
  sure_context ctx;
  sure_context_init(&ctx);
  sure_set_threads(&ctx, 0);
  return PyLong_FromLong(ctx.threads);
}

static PyObject *list_call_counts(PyObject *module, PyObject *unused) {
  (void)module, (void)unused;
  PyObject *counts = PyDict_New();
  for (int i = 0; counts && i < sure_binding_count; i++) {
    const int64_t count = __atomic_load_n(&call_counts[i], __ATOMIC_RELAXED);
    add_entry(&counts, sure_bindings[i].name, PyLong_FromLongLong(count));
  }
  return counts;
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
                                      [SURE_INTEGER] = "integer",
                                      [SURE_OPTIONAL_INTEGER] = "optional integer",
                                      [SURE_REAL] = "real",
                                      [SURE_FLAG] = "flag",
                                      [SURE_CHOICE] = "choice",
                                      [SURE_INTEGER_LIST] = "integer list",
                                      [SURE_REAL_LIST] = "real list",
                                      [SURE_INPUT_LIST] = "input list"};
  PyObject *list = PyList_New(0);
  for (int i = 0; list && i < binding->parameter_count; i++) {
    const sure_parameter *parameter = &binding->parameters[i];
    add_item(&list, Py_BuildValue("ss", parameter->name, kinds[parameter->kind]));
  }
  return list;
}

static PyObject *list_operators(void) {
  PyObject *operators = PyDict_New();
  for (int i = 0; operators && i < sure_binding_count; i++)
    add_entry(&operators, sure_bindings[i].name, list_parameters(&sure_bindings[i]));
  return operators;
}

static PyObject *list_families(void) {
  PyObject *families = PyDict_New();
  for (int i = 0; families && i < sure_binding_count; i++)
    add_entry(&families, sure_bindings[i].name, PyUnicode_FromString(sure_bindings[i].family));
  return families;
}

static bool add_constant(PyObject *module, const char *name, PyObject *value) {
  const bool added = PyModule_AddObjectRef(module, name, value) == 0;
  Py_XDECREF(value);
  return added;
}

/* A free-threaded Python loads a stable-ABI module if it finds one, though its objects have another
 * layout. So this runs before any object is touched. */
static bool suits_interpreter(void) {
#ifndef Py_GIL_DISABLED
  if (strstr(Py_GetVersion(), "free-threading")) {
    PyErr_SetString(PyExc_ImportError,
                    "this build of sureops is for a Python with the GIL, but this Python is "
                    "free-threaded; install sureops with this Python's own pip");
    return false;
  }
#endif
  return true;
}

PyMODINIT_FUNC PyInit__C(void) {
  static PyMethodDef functions[] = {{"bind", bind, METH_VARARGS, NULL},
                                    {"isa", isa, METH_NOARGS, NULL},
                                    {"default_threads", default_threads, METH_NOARGS, NULL},
                                    {"was_forked", sure_python_was_forked, METH_NOARGS, NULL},
                                    {"call_counts", list_call_counts, METH_NOARGS, NULL},
                                    {"why_unusable", sure_python_why_unusable, METH_VARARGS, NULL},
                                    {"set_checked", sure_python_set_checked, METH_O, NULL},
                                    {"check_faults", sure_python_check_faults, METH_VARARGS, NULL},
                                    {NULL, NULL, 0, NULL}};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "sureops._C", .m_size = -1,
                                   .m_methods = functions};
  if (!suits_interpreter())
    return NULL;
  if (!call_counts)
    call_counts = PyMem_Calloc(sure_binding_count, sizeof *call_counts);
  if (!call_counts)
    return PyErr_NoMemory();
  PyObject *module = sure_intern_names() ? PyModule_Create(&definition) : NULL;
  if (module && !(add_constant(module, "VERSION", PyUnicode_FromString(SURE_VERSION)) &&
                  add_constant(module, "ISAS", list_isas()) &&
                  add_constant(module, "DTYPES", list_dtypes()) &&
                  add_constant(module, "FAMILIES", list_families()) &&
                  add_constant(module, "OPERATORS", list_operators())))
    Py_CLEAR(module);
#ifdef Py_GIL_DISABLED
  /* A call's state is its own, and what calls share is constant or atomic. A reference is borrowed
   * only from a tuple, or from a container that no other thread can reach. */
  if (module && PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED) != 0)
    Py_CLEAR(module);
#endif
  return module;
}
