/* Runs one operator for Python, with the GIL released. */
#include "python/extension.h"

#include <string.h>

static _Thread_local bool checked_before;

PyObject *sure_python_set_checked(PyObject *module, PyObject *checked) {
  (void)module;
  const bool previous = checked_before;
  checked_before = checked == Py_True;
  return PyBool_FromLong(previous);
}

static bool new_result(void *user, sure_tensor *view) {
  sure_python_call *call = user;
  if (call->result_count == SURE_COUNT_OF(call->results))
    return false;
  PyEval_RestoreThread(call->thread);
  PyObject *array = sure_new_array(call, view);
  call->thread = PyEval_SaveThread();
  if (array) {
    call->result_views[call->result_count] = *view;
    call->results[call->result_count++] = array;
  }
  return array;
}

static bool interrupted(void *user) {
  sure_python_call *call = user;
  PyEval_RestoreThread(call->thread);
  const bool raised = PyErr_CheckSignals() != 0;
  call->thread = PyEval_SaveThread();
  return raised;
}

static void launch_on_openmp(void *user, int threads, void (*work)(void *), void *arg) {
  const sure_python_call *call = user;
  /* libgomp restarts its threads whenever a team shrinks, so ask for PyTorch's usual team. */
  (void)threads;
  call->host->gomp_parallel(work, arg, (unsigned)call->ctx.threads, 0);
}

/* A negative count means that the host's workers cannot be used. */
static sure_status set_threads(sure_python_call *call) {
  PyObject *answer = PyObject_CallNoArgs(call->host->threads);
  const long threads = answer ? PyLong_AsLong(answer) : -1;
  Py_XDECREF(answer);
  if (threads == -1 && PyErr_Occurred())
    return SURE_PYTHON_RAISED;
  sure_set_threads(&call->ctx, (int)sure_min(sure_magnitude(threads), SURE_MAX_THREADS));
  if (call->host->gomp_parallel && threads > 0)
    sure_set_launcher(&call->ctx, launch_on_openmp, call);
  return SURE_OK;
}

static sure_status run(sure_python_call *call) {
  sure_allocator allocator = {sure_allocate_on_host, sure_release_on_host, new_result, call};
  if (call->gpu >= 0)
    SURE_TRY(sure_borrow_gpu(call, &allocator));
  if (call->off_cpu)
    return SURE_OK;
  if (checked_before)
    sure_set_faults(&call->ctx, SURE_FAULTS_CHECKED);
  SURE_TRY(set_threads(call));
  sure_set_allocator(&call->ctx, &allocator);
  sure_set_poll(&call->ctx, interrupted, call);
  call->thread = PyEval_SaveThread();
  const sure_status status = call->host->mirror && call->gpu < 0
                                 ? call->host->mirror(call->binding, &call->ctx, call->values)
                                 : call->binding->call(&call->ctx, call->values);
  sure_context_finish(&call->ctx);
  PyEval_RestoreThread(call->thread);
  call->off_cpu = call->ctx.lacks_kernels;
  return call->off_cpu ? SURE_OK : status;
}

/* Borrowed. Empty results all have the same address, so each is handed out once. */
static PyObject *result_of(sure_python_call *call, int parameter, PyObject *argument) {
  if (argument != Py_True)
    return argument == Py_False ? Py_None : argument;
  for (int i = 0; i < call->result_count; i++) {
    if (sure_same_view(&call->result_views[i], &call->views[parameter])) {
      call->result_views[i].ndim = -1;
      return call->results[i];
    }
  }
  return Py_None;
}

static PyObject *pack(PyObject *const *objects, Py_ssize_t count) {
  PyObject *tuple = PyTuple_New(count);
  for (Py_ssize_t i = 0; tuple && i < count; i++)
    PyTuple_SetItem(tuple, i, Py_NewRef(objects[i]));
  return tuple;
}

static PyObject *collect_results(sure_python_call *call, PyObject *const *arguments) {
  PyObject *results[SURE_MAX_PARAMETERS];
  int count = 0;
  for (int i = 0; i < call->binding->parameter_count; i++)
    if (call->binding->parameters[i].kind == SURE_OUTPUT)
      results[count++] = result_of(call, i, arguments[i]);
  if (count > 1)
    return pack(results, count);
  return Py_NewRef(count ? results[0] : Py_None);
}

/* Copies results into the arrays that kernels could not write directly. */
static sure_status write_back(const sure_python_call *call) {
  for (Py_ssize_t i = 0; call->write_backs && i < PyList_Size(call->write_backs); i++) {
    PyObject *done = PyObject_CallNoArgs(PyList_GetItem(call->write_backs, i));
    if (!done)
      return SURE_PYTHON_RAISED;
    Py_DECREF(done);
  }
  return SURE_OK;
}

/* Each allocator fails in its own way. The host knows those, and gives one error for them all. */
static void raise_allocation_error(const sure_python_call *call) {
  PyObject *type, *cause, *traceback;
  PyErr_Fetch(&type, &cause, &traceback);
  PyErr_NormalizeException(&type, &cause, &traceback);
  PyObject *error = PyObject_CallFunction(call->host->allocation_error, "ssO", call->ctx.caller,
                                          call->ctx.message, cause ? cause : Py_None);
  if (error == Py_None) {
    PyErr_Restore(type, cause, traceback);
  } else {
    if (error)
      PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(type);
    Py_XDECREF(cause);
    Py_XDECREF(traceback);
  }
  Py_XDECREF(error);
}

static void raise_for(const sure_python_call *call, sure_status status) {
  if (PyErr_Occurred() ? PyErr_ExceptionMatches(PyExc_Exception) : status == SURE_NO_MEMORY)
    raise_allocation_error(call);
  else if (!PyErr_Occurred())
    PyErr_Format(status >= SURE_CANCELLED ? PyExc_RuntimeError : call->host->input_error, "%s",
                 call->ctx.message);
}

static PyObject *call_elsewhere(const sure_python_call *call, PyObject *const *arguments) {
  return PyObject_CallFunction(call->host->elsewhere, "sN", call->binding->name,
                               pack(arguments, call->binding->parameter_count + 1));
}

PyObject *sure_call_operator(const sure_host *host, const sure_binding *binding,
                             PyObject *const *arguments) {
  const char *caller = PyUnicode_AsUTF8AndSize(arguments[0], NULL);
  if (!caller)
    return NULL;
  /* Too large for a small stack, or to be zeroed: only what is read gets set. */
  sure_python_call *call = sure_take_call();
  if (!call)
    return PyErr_NoMemory();
  call->host = host;
  call->binding = binding;
  call->borrowed = call->write_backs = NULL;
  call->off_cpu = false;
  call->gpu = -1;
  call->allocators = host->allocators;
  call->result_count = 0;
  sure_context_init(&call->ctx);
  sure_set_caller(&call->ctx, caller);

  PyObject *result = NULL;
  sure_status status = sure_read_arguments(call, arguments + 1);
  if (status == SURE_OK && !call->off_cpu)
    status = run(call);
  if (status == SURE_OK && !call->off_cpu)
    status = write_back(call);
  if (status != SURE_OK)
    raise_for(call, status);
  else if (call->off_cpu)
    result = call_elsewhere(call, arguments);
  else
    result = collect_results(call, arguments + 1);
  for (int i = 0; i < call->result_count; i++)
    Py_DECREF(call->results[i]);
  Py_XDECREF(call->borrowed);
  Py_XDECREF(call->write_backs);
  sure_return_call(call);
  return result;
}
