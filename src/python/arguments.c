/* Python objects as the values of an operator's parameters. */
#include "python/extension.h"

#include <string.h>

/* A masked NumPy scalar would convert to the number under its mask, or to NaN. */
static sure_status refuse_masked(sure_python_call *call, const char *name, PyObject *object) {
  if (PyLong_CheckExact(object) || PyFloat_CheckExact(object) || PyBool_Check(object))
    return SURE_OK;
  PyObject *module = PyMapping_GetItemString(PyImport_GetModuleDict(), "numpy.ma");
  PyObject *masked = module ? PyObject_CallMethod(module, "is_masked", "(O)", object) : NULL;
  const bool is_masked = masked == Py_True;
  Py_XDECREF(masked);
  Py_XDECREF(module);
  PyErr_Clear();
  return is_masked
             ? sure_fail(&call->ctx, SURE_BAD_VALUE, "{%s} is masked; expected a number", name)
             : SURE_OK;
}

static sure_status read_integer(sure_python_call *call, const char *name, PyObject *object,
                                int64_t *value) {
  SURE_TRY(refuse_masked(call, name, object));
  PyObject *number = PyNumber_Index(object);
  *value = number ? PyLong_AsLongLong(number) : -1;
  const char *expected = number ? "an integer of at most 64 bits" : "an integer";
  Py_XDECREF(number);
  return *value == -1 && PyErr_Occurred() ? sure_refuse_object(call, name, object, expected)
                                          : SURE_OK;
}

static sure_status read_real(sure_python_call *call, const char *name, PyObject *object,
                             double *value) {
  SURE_TRY(refuse_masked(call, name, object));
  *value = PyFloat_AsDouble(object);
  return *value == -1 && PyErr_Occurred() ? sure_refuse_object(call, name, object, "a number")
                                          : SURE_OK;
}

static sure_status read_flag(sure_python_call *call, const char *name, PyObject *object,
                             int64_t *value) {
  *value = PyObject_IsTrue(object);
  return *value < 0 ? sure_refuse_object(call, name, object, "True or False") : SURE_OK;
}

static sure_status read_choice(sure_python_call *call, const sure_parameter *parameter,
                               PyObject *object, int64_t *value) {
  const char *const *choices = parameter->choices;
  for (*value = 0; PyUnicode_Check(object) && choices[*value]; ++*value)
    if (PyUnicode_CompareWithASCIIString(object, choices[*value]) == 0)
      return SURE_OK;
  sure_text list = {""};
  for (int i = 0; choices[i]; i++) {
    const size_t used = strlen(list.text);
    const char *separator = choices[i + 1] ? ", " : " or ";
    (void)snprintf(list.text + used, sizeof list.text - used, "%s'%s'", i ? separator : "",
                   choices[i]);
  }
  return sure_refuse_object(call, parameter->name, object, list.text);
}

static sure_status read_item(sure_python_call *call, const sure_parameter *parameter,
                             const char *name, PyObject *item, void *items, Py_ssize_t i) {
  if (parameter->kind == SURE_INPUT_LIST)
    return sure_read_view(call, name, item, false, (sure_tensor *)items + i);
  if (parameter->kind == SURE_REAL_LIST)
    return read_real(call, name, item, (double *)items + i);
  return read_integer(call, name, item, (int64_t *)items + i);
}

/* "name[i]". With snprintf, this took longer than reading the item. */
static const char *item_name(sure_text *buffer, const char *list, Py_ssize_t i) {
  char *start = buffer->text + sizeof buffer->text;
  *--start = '\0';
  *--start = ']';
  do
    *--start = (char)('0' + i % 10);
  while (i /= 10);
  *--start = '[';
  const size_t length = strlen(list);
  return memcpy(start - length, list, length); /* NOLINT(bugprone-not-null-terminated-result) */
}

static sure_status read_list(sure_python_call *call, const sure_parameter *parameter,
                             PyObject *object, sure_value *value) {
  const bool of_tensors = parameter->kind == SURE_INPUT_LIST;
  PyObject *items = PySequence_Tuple(object);
  if (!items && (of_tensors || !PyErr_ExceptionMatches(PyExc_TypeError)))
    return sure_refuse_object(call, parameter->name, object, "a sequence");
  if (!items) { /* A bare number is a list of one. */
    PyErr_Clear();
    items = PyTuple_Pack(1, object);
  }
  SURE_TRY(sure_keep_alive(call, items));
  value->integer = PyTuple_Size(items);
  const Py_ssize_t size = of_tensors ? sizeof(sure_tensor) : sizeof(int64_t);
  PyObject *memory = PyByteArray_FromStringAndSize(NULL, sure_max(value->integer, 1) * size);
  SURE_TRY(sure_keep_alive(call, memory));
  value->pointer = PyByteArray_AsString(memory);

  for (Py_ssize_t i = 0; i < value->integer; i++) {
    sure_text name;
    SURE_TRY(read_item(call, parameter, item_name(&name, parameter->name, i),
                       PyTuple_GetItem(items, i), value->pointer, i));
  }
  return SURE_OK;
}

static sure_status read_argument(sure_python_call *call, int i, PyObject *object) {
  const sure_parameter *parameter = &call->binding->parameters[i];
  const char *name = parameter->name;
  const bool writes = parameter->kind == SURE_OUTPUT;
  sure_value *value = &call->values[i];
  *value = (sure_value){0};
  switch (parameter->kind) {
  case SURE_INPUT:
  case SURE_HOST_INPUT:
  case SURE_OUTPUT:
    if (object == Py_None || (writes && object == Py_False))
      return SURE_OK;
    value->pointer = &call->views[i];
    if (parameter->kind == SURE_HOST_INPUT)
      return sure_read_host_view(call, name, object, &call->views[i]);
    if (!writes || object != Py_True)
      return sure_read_view(call, name, object, writes, &call->views[i]);
    call->views[i] = (sure_tensor){0};
    return SURE_OK;
  case SURE_OPTIONAL_INTEGER:
    if (object == Py_None)
      return SURE_OK;
    value->pointer = &value->integer;
    return read_integer(call, name, object, &value->integer);
  case SURE_INTEGER:
    return read_integer(call, name, object, &value->integer);
  case SURE_REAL:
    return read_real(call, name, object, &value->real);
  case SURE_FLAG:
    return read_flag(call, name, object, &value->integer);
  case SURE_CHOICE:
    return read_choice(call, parameter, object, &value->integer);
  default:
    return read_list(call, parameter, object, value);
  }
}

sure_status sure_read_arguments(sure_python_call *call, PyObject *const *arguments) {
  call->writes_argument = false;
  for (int i = 0; i < call->binding->parameter_count; i++)
    if (call->binding->parameters[i].kind == SURE_OUTPUT)
      call->writes_argument |= arguments[i] != Py_None && !PyBool_Check(arguments[i]);
  for (int i = 0; i < call->binding->parameter_count; i++)
    SURE_TRY(read_argument(call, i, arguments[i]));
  return SURE_OK;
}
