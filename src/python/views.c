/* Tensors and arrays as sure_tensor views. Plain PyTorch tensors are read here, for speed; the
 * host's describe() handles everything else. */
#include "python/extension.h"

/* The take_ functions consume a new reference, which is NULL after an exception. */
static bool take_is(PyObject *object, const PyObject *expected) {
  const bool same = object == expected;
  Py_XDECREF(object);
  return same;
}

static bool take_integer(PyObject *object, int64_t *value) {
  *value = object ? PyLong_AsLongLong(object) : -1;
  Py_XDECREF(object);
  return *value != -1 || !PyErr_Occurred();
}

static bool take_address(PyObject *object, void **address) {
  *address = object ? PyLong_AsVoidPtr(object) : NULL;
  Py_XDECREF(object);
  return *address || !PyErr_Occurred();
}

/* A rank above the limit is recorded, for the operator to refuse. */
static bool take_sizes(PyObject *tuple, int32_t *ndim, int64_t *sizes) {
  *ndim = tuple ? (int32_t)PyTuple_Size(tuple) : -1;
  bool ok = *ndim >= 0;
  for (int d = 0; ok && d < *ndim && d < SURE_MAX_DIMS; d++)
    ok = take_integer(Py_NewRef(PyTuple_GetItem(tuple, d)), &sizes[d]);
  Py_XDECREF(tuple);
  return ok;
}

static bool take_dtype(const sure_host *host, PyObject *dtype, sure_dtype *code) {
  for (*code = SURE_DTYPE_COUNT - 1; *code > SURE_NO_DTYPE; (*code)--)
    if (PyTuple_GetItem(host->dtypes, *code) == dtype)
      break;
  Py_XDECREF(dtype);
  return *code != SURE_NO_DTYPE;
}

static bool fits_storage(const sure_host *host, PyObject *tensor, const sure_tensor *view) {
  if (view->ndim > SURE_MAX_DIMS || sure_numel(view) == 0)
    return true;
  int64_t least, greatest, offset, bytes;
  PyObject *storage = sure_ask(host, tensor, SURE_STORAGE_OF);
  const bool known = take_integer(sure_ask(host, storage, SURE_NBYTES_OF), &bytes) &&
                     take_integer(sure_ask(host, tensor, SURE_OFFSET_OF), &offset);
  Py_XDECREF(storage);
  return known && view->data && sure_reach(view, &least, &greatest) &&
         greatest < bytes / sure_dtype_size(view->dtype) - offset;
}

static bool is_aligned(const sure_tensor *view) {
  const int64_t size = sure_dtype_size(view->dtype) >> sure_dtype_in(view->dtype, SURE_COMPLEX);
  return ((uintptr_t)view->data & (uintptr_t)(size - 1)) == 0;
}

static bool read_plain_tensor(const sure_python_call *call, PyObject *tensor, sure_tensor *view) {
  const sure_host *host = call->host;
  /* data_ptr() copies a tensor that is shared until written, as results saved for backward are.
   * A call that writes an argument needs that, also for the inputs that it may alias. */
  const sure_attribute data_ptr =
      host->has_const_data_ptr && !call->writes_argument ? SURE_CONST_DATA_PTR : SURE_DATA_PTR;
  return take_dtype(host, sure_ask(host, tensor, SURE_DTYPE_OF), &view->dtype) &&
         take_is(sure_ask(host, tensor, SURE_IS_NEG), Py_False) &&
         (!sure_dtype_in(view->dtype, SURE_COMPLEX) ||
          take_is(sure_ask(host, tensor, SURE_IS_CONJ), Py_False)) &&
         take_address(sure_ask(host, tensor, data_ptr), &view->data) &&
         take_sizes(sure_ask(host, tensor, SURE_SHAPE_OF), &view->ndim, view->shape) &&
         take_sizes(sure_ask(host, tensor, SURE_STRIDE_OF), &view->ndim, view->stride) &&
         fits_storage(host, tensor, view) && (is_aligned(view) || view->device.type != SURE_CPU);
}

static bool append(PyObject **list, PyObject *item) {
  if (!*list)
    *list = PyList_New(0);
  return *list && PyList_Append(*list, item) == 0;
}

sure_status sure_keep_alive(sure_python_call *call, PyObject *stolen) {
  const bool kept = stolen && append(&call->borrowed, stolen);
  Py_XDECREF(stolen);
  return kept ? SURE_OK : SURE_PYTHON_RAISED;
}

static const char *text_of(PyObject *string) {
  const char *text = string ? PyUnicode_AsUTF8AndSize(string, NULL) : NULL;
  PyErr_Clear();
  return text ? text : "?";
}

sure_status sure_refuse_object(sure_python_call *call, const char *name, PyObject *object,
                               const char *expected) {
  if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception))
    return SURE_PYTHON_RAISED; /* Such as KeyboardInterrupt. */
  PyErr_Clear();
  PyObject *shown = PyUnicode_FromFormat("%.60R", object);
  sure_record_failure(&call->ctx, SURE_BAD_VALUE, "{%s} is %s; expected %s", name, text_of(shown),
                      expected);
  Py_XDECREF(shown);
  return SURE_BAD_VALUE;
}

static sure_status ask_host(sure_python_call *call, const char *name, PyObject *object, bool writes,
                            sure_tensor *view) {
  PyObject *answer =
      PyObject_CallFunctionObjArgs(call->host->describe, object, writes ? Py_True : Py_False, NULL);
  SURE_TRY(sure_keep_alive(call, answer));
  if (PyUnicode_Check(answer))
    return sure_fail(&call->ctx, SURE_BAD_LAYOUT, "{%s} %s", name, text_of(answer));
  PyObject *owner, *address, *shape, *strides, *write_back = Py_None;
  int dtype;
  if (!PyArg_ParseTuple(answer, "OOiOO|O", &owner, &address, &dtype, &shape, &strides,
                        &write_back) ||
      (write_back != Py_None && !append(&call->write_backs, write_back)))
    return SURE_PYTHON_RAISED;
  view->dtype = (sure_dtype)dtype;
  return take_address(Py_NewRef(address), &view->data) &&
                 take_sizes(Py_NewRef(shape), &view->ndim, view->shape) &&
                 take_sizes(Py_NewRef(strides), &view->ndim, view->stride)
             ? SURE_OK
             : SURE_PYTHON_RAISED;
}

static bool is_tensor(const sure_host *host, PyObject *object) {
  return host->tensor_type != Py_None &&
         PyObject_TypeCheck(object, (PyTypeObject *)host->tensor_type);
}

/* False unless kernels may be able to read the tensor where it is. */
static bool read_device(sure_python_call *call, PyObject *tensor, sure_device *device) {
  if (take_is(sure_ask(call->host, tensor, SURE_IS_CPU), Py_True))
    return true;
  int64_t index;
  if (PyErr_Occurred() || !call->host->lend_gpu ||
      !take_is(sure_ask(call->host, tensor, SURE_IS_CUDA), Py_True) ||
      !take_integer(sure_ask(call->host, tensor, SURE_GET_DEVICE), &index))
    return false;
  *device = (sure_device){SURE_CUDA, (int32_t)index};
  call->gpu = call->gpu < 0 ? device->index : call->gpu;
  return true;
}

sure_status sure_read_view(sure_python_call *call, const char *name, PyObject *object, bool writes,
                           sure_tensor *view) {
  *view = (sure_tensor){0};
  const sure_host *host = call->host;
  if (is_tensor(host, object)) {
    const bool readable = read_device(call, object, &view->device);
    call->off_cpu |= !readable;
    if (readable ? read_plain_tensor(call, object, view) : !PyErr_Occurred())
      return SURE_OK;
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception))
      return SURE_PYTHON_RAISED;
    PyErr_Clear();
  }
  return ask_host(call, name, object, writes, view);
}

sure_status sure_read_host_view(sure_python_call *call, const char *name, PyObject *object,
                                sure_tensor *view) {
  if (is_tensor(call->host, object) &&
      take_is(sure_ask(call->host, object, SURE_IS_CUDA), Py_True)) {
    object = sure_ask(call->host, object, SURE_TO_CPU);
    SURE_TRY(sure_keep_alive(call, object));
  }
  return PyErr_Occurred() ? SURE_PYTHON_RAISED : sure_read_view(call, name, object, false, view);
}

PyObject *sure_new_array(sure_python_call *call, sure_tensor *view) {
  /* PyTorch parses separate sizes faster than a tuple of them, but needs at least one argument. */
  PyObject *sizes = view->ndim ? PyTuple_New(view->ndim) : Py_BuildValue("(())");
  for (int d = 0; sizes && d < view->ndim; d++) {
    PyObject *size = PyLong_FromLongLong(view->shape[d]);
    if (!size || PyTuple_SetItem(sizes, d, size) != 0)
      Py_CLEAR(sizes);
  }
  if (!sizes)
    return NULL;
  PyObject *array = PyObject_Call(PyTuple_GetItem(call->allocators, view->dtype), sizes, NULL);
  Py_DECREF(sizes);
  sure_tensor described = {0};
  const bool ok =
      array && (call->host->tensor_type != Py_None
                    ? take_address(sure_ask(call->host, array, SURE_DATA_PTR), &described.data)
                    : ask_host(call, "the result", array, true, &described) == SURE_OK);
  view->data = described.data;
  if (!ok || (!view->data && sure_numel(view) > 0))
    Py_CLEAR(array);
  return array;
}
