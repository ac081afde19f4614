/* Calls on CUDA tensors: the host lends its stream, its allocator and its matrix product. */
#include "python/extension.h"

/* Scratch memory is a tensor of bytes, kept by its address. */
static void *allocate(void *user, sure_device device, size_t bytes) {
  sure_python_call *call = user;
  void *memory = NULL;
  if (device.type == SURE_CPU)
    return sure_allocate_on_host(user, device, bytes);
  PyEval_RestoreThread(call->thread);
  sure_tensor view = sure_view(NULL, SURE_U8, 1, &(int64_t){(int64_t)bytes});
  PyObject *tensor = sure_new_array(call, &view);
  PyObject *address = tensor ? PyLong_FromVoidPtr(view.data) : NULL;
  if (address && PyDict_SetItem(call->scratch, address, tensor) == 0)
    memory = view.data;
  Py_XDECREF(address);
  Py_XDECREF(tensor);
  call->thread = PyEval_SaveThread();
  return memory;
}

static void release(void *user, sure_device device, void *memory) {
  sure_python_call *call = user;
  if (device.type == SURE_CPU)
    return sure_release_on_host(user, device, memory);
  PyEval_RestoreThread(call->thread);
  if (!PyErr_Occurred()) { /* Otherwise the call is ending, and the dictionary with it. */
    PyObject *address = PyLong_FromVoidPtr(memory);
    if (!address || PyDict_DelItem(call->scratch, address) != 0)
      PyErr_Clear();
    Py_XDECREF(address);
  }
  call->thread = PyEval_SaveThread();
}

static PyObject *describe_matrices(const sure_tensor *t) {
  return Py_BuildValue("N(LLL)(LLL)", PyLong_FromVoidPtr(t->data), (long long)t->shape[0],
                       (long long)t->shape[1], (long long)t->shape[2], (long long)t->stride[0],
                       (long long)t->stride[1], (long long)t->stride[2]);
}

static bool multiply(void *user, const sure_tensor *out, const sure_tensor *a, const sure_tensor *b,
                     bool accumulate) {
  sure_python_call *call = user;
  PyEval_RestoreThread(call->thread);
  PyObject *result = PyObject_CallFunction(
      call->multiply, "ONNNi", PyTuple_GetItem(call->host->dtypes, out->dtype),
      describe_matrices(out), describe_matrices(a), describe_matrices(b), (int)accumulate);
  const bool queued = result;
  Py_XDECREF(result);
  call->thread = PyEval_SaveThread();
  return queued;
}

sure_status sure_borrow_gpu(sure_python_call *call, sure_allocator *allocator) {
  PyObject *loan =
      PyObject_CallFunction(call->host->lend_gpu, "is", call->gpu, call->binding->family);
  SURE_TRY(sure_keep_alive(call, loan));
  if (loan == Py_None) {
    call->off_cpu = true;
    return SURE_OK;
  }
  PyObject *stream;
  int deterministic, deferred;
  if (!PyArg_ParseTuple(loan, "O!OOpp", &PyTuple_Type, &call->allocators, &call->multiply, &stream,
                        &deterministic, &deferred))
    return SURE_PYTHON_RAISED;
  sure_set_stream(&call->ctx, PyLong_AsVoidPtr(stream));
  if (PyErr_Occurred())
    return SURE_PYTHON_RAISED;
  sure_set_deterministic(&call->ctx, deterministic);
  sure_set_faults(&call->ctx, deferred ? SURE_FAULTS_DEFERRED : SURE_FAULTS_SYNC);
  sure_set_multiplier(&call->ctx, multiply, call);
  allocator->allocate = allocate;
  allocator->release = release;
  call->scratch = PyDict_New();
  return sure_keep_alive(call, call->scratch);
}

PyObject *sure_python_why_unusable(PyObject *module, PyObject *arguments) {
  (void)module;
  int index;
  if (!PyArg_ParseTuple(arguments, "i", &index))
    return NULL;
  PyThreadState *thread = PyEval_SaveThread(); /* The driver may take seconds to start. */
  const char *reason = sure_why_unusable((sure_device){SURE_CUDA, index});
  PyEval_RestoreThread(thread);
  return Py_BuildValue("z", reason);
}

PyObject *sure_python_check_faults(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *input_error, *stream;
  int index;
  if (!PyArg_ParseTuple(arguments, "OiO", &input_error, &index, &stream))
    return NULL;
  sure_context ctx;
  sure_context_init(&ctx);
  sure_set_stream(&ctx, PyLong_AsVoidPtr(stream));
  if (PyErr_Occurred())
    return NULL;
  PyThreadState *thread = PyEval_SaveThread();
  const sure_status status = sure_check_faults(&ctx, (sure_device){SURE_CUDA, index});
  PyEval_RestoreThread(thread);
  if (status != SURE_OK)
    return PyErr_Format(status == SURE_BAD_VALUE ? input_error : PyExc_RuntimeError, "%s",
                        ctx.message);
  return Py_NewRef(Py_None); /* From Python 3.12's headers, Py_RETURN_NONE is wrong for 3.10. */
}
