/* The attributes and methods of a tensor that a view is read from.
 *
 * Looking one up and calling it through Python takes about as long as PyTorch takes to answer. So
 * for the tensor type itself, though not for a subclass, its C functions are called directly. */
#include "python/extension.h"

#include <string.h>

static const struct {
  const char *name;
  bool is_method;
} attributes[SURE_ATTRIBUTES] = {[SURE_DTYPE_OF] = {"dtype", false},
                                 [SURE_SHAPE_OF] = {"shape", false},
                                 [SURE_STRIDE_OF] = {"stride", true},
                                 [SURE_IS_NEG] = {"is_neg", true},
                                 [SURE_IS_CONJ] = {"is_conj", true},
                                 [SURE_DATA_PTR] = {"data_ptr", true},
                                 [SURE_CONST_DATA_PTR] = {"const_data_ptr", true},
                                 [SURE_STORAGE_OF] = {"untyped_storage", true},
                                 [SURE_OFFSET_OF] = {"storage_offset", true},
                                 [SURE_NBYTES_OF] = {"nbytes", true},
                                 [SURE_IS_CPU] = {"is_cpu", false},
                                 [SURE_IS_CUDA] = {"is_cuda", false},
                                 [SURE_GET_DEVICE] = {"get_device", true},
                                 [SURE_TO_CPU] = {"cpu", true}};

/* Written as the module loads, then constant. */
static PyObject *names[SURE_ATTRIBUTES], *no_arguments;

bool sure_intern_names(void) {
  for (int i = 0; i < SURE_ATTRIBUTES; i++) {
    names[i] = PyUnicode_InternFromString(attributes[i].name);
    if (!names[i])
      return false;
  }
  no_arguments = PyTuple_New(0);
  return no_arguments;
}

static sure_accessor find_in_tables(PyTypeObject *owner, const char *name) {
  for (const PyGetSetDef *g = PyType_GetSlot(owner, Py_tp_getset); g && g->name; g++)
    if (strcmp(g->name, name) == 0)
      return (sure_accessor){.getter = g};
  for (const PyMethodDef *m = PyType_GetSlot(owner, Py_tp_methods); m && m->ml_name; m++)
    if (strcmp(m->ml_name, name) == 0 &&
        (m->ml_flags == METH_NOARGS || m->ml_flags == (METH_VARARGS | METH_KEYWORDS)))
      return (sure_accessor){.method = m};
  return (sure_accessor){0};
}

void sure_find_accessors(sure_host *host) {
  for (int i = 0; i < SURE_DIRECT_ATTRIBUTES; i++) {
    /* Only a descriptor that is written in C names its class. */
    PyObject *descriptor = PyObject_GetAttr(host->tensor_type, names[i]);
    PyObject *owner = descriptor ? PyObject_GetAttrString(descriptor, "__objclass__") : NULL;
    if (owner && PyType_Check(owner) &&
        PyType_IsSubtype((PyTypeObject *)host->tensor_type, (PyTypeObject *)owner))
      host->accessors[i] = find_in_tables((PyTypeObject *)owner, attributes[i].name);
    Py_XDECREF(owner);
    Py_XDECREF(descriptor);
    PyErr_Clear();
  }
  host->has_const_data_ptr = PyObject_HasAttr(host->tensor_type, names[SURE_CONST_DATA_PTR]);
}

PyObject *sure_ask(const sure_host *host, PyObject *object, sure_attribute attribute) {
  if (!object)
    return NULL;
  if (attribute < SURE_DIRECT_ATTRIBUTES && (PyObject *)Py_TYPE(object) == host->tensor_type) {
    const sure_accessor direct = host->accessors[attribute];
    if (direct.getter)
      return direct.getter->get(object, direct.getter->closure);
    if (direct.method && direct.method->ml_flags == METH_NOARGS)
      return direct.method->ml_meth(object, NULL);
    if (direct.method)
      return ((PyCFunctionWithKeywords)(void (*)(void))direct.method->ml_meth)(object, no_arguments,
                                                                               NULL);
  }
  return attributes[attribute].is_method
             ? PyObject_CallMethodObjArgs(object, names[attribute], NULL)
             : PyObject_GetAttr(object, names[attribute]);
}
