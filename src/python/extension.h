/* The extension module: Python objects in, views to the C library, a status out.
 * python/sureops/_C.pyi documents what Python sees. */
#ifndef SURE_PYTHON_EXTENSION_H
#define SURE_PYTHON_EXTENSION_H

#include <Python.h>

#include "bindings/table.h"
#include "runtime/device.h"

/* Those that are read from every tensor come first. The device's are always looked up, since
 * --cuda-as-cpu and the tests replace them. */
typedef enum {
  SURE_DTYPE_OF,
  SURE_SHAPE_OF,
  SURE_STRIDE_OF,
  SURE_IS_NEG,
  SURE_IS_CONJ,
  SURE_DATA_PTR,
  SURE_CONST_DATA_PTR,
  SURE_STORAGE_OF,
  SURE_OFFSET_OF,
  SURE_DIRECT_ATTRIBUTES,
  SURE_NBYTES_OF = SURE_DIRECT_ATTRIBUTES, /* Of a storage. */
  SURE_IS_CPU,
  SURE_IS_CUDA,
  SURE_GET_DEVICE,
  SURE_TO_CPU,
  SURE_ATTRIBUTES
} sure_attribute;

/* The C function behind an attribute. Both are NULL if it has none. */
typedef struct {
  const PyGetSetDef *getter;
  const PyMethodDef *method;
} sure_accessor;

/* An array library, as given to bind(). The objects are borrowed from that call's arguments. */
typedef struct {
  PyObject *input_error, *allocation_error, *describe, *allocators, *tensor_type, *dtypes, *threads,
      *elsewhere;
  PyObject *lend_gpu; /* Or NULL. */
  sure_accessor accessors[SURE_DIRECT_ATTRIBUTES];
  bool has_const_data_ptr;
  sure_mirror mirror; /* Or NULL, as it is outside tests. */
  void (*gomp_parallel)(void (*work)(void *), void *arg, unsigned threads, unsigned flags);
} sure_host;

/* One call from Python. */
typedef struct {
  sure_context ctx;
  const sure_host *host;
  const sure_binding *binding;
  PyThreadState *thread; /* While the GIL is released. */
  PyObject *borrowed;    /* A list of temporaries that views point into, or NULL. */
  PyObject *write_backs; /* A list of functions to call after a success, or NULL. */
  bool off_cpu;          /* A tensor is on a device that the call cannot run on. */
  bool writes_argument;  /* An output is a tensor of the caller's. */
  int gpu;               /* The device of the first CUDA tensor, or -1. */
  PyObject *allocators, *multiply, *scratch; /* Borrowed. The last two are for a GPU. */
  sure_value values[SURE_MAX_PARAMETERS];
  sure_tensor views[SURE_MAX_PARAMETERS];
  int result_count;
  PyObject *results[2 * SURE_MAX_PARAMETERS];
  sure_tensor result_views[2 * SURE_MAX_PARAMETERS];
  size_t arena_used;
  _Alignas(SURE_CACHE_LINE) char arena[96 << 10];
} sure_python_call;

/* The functions that return a status leave either a Python exception or a message in `ctx`. */
#define SURE_PYTHON_RAISED SURE_CANCELLED

/* attributes.c */
bool sure_intern_names(void);
void sure_find_accessors(sure_host *host);
/* Reads an attribute, or calls a method without arguments. NULL if that raises or `object` is. */
PyObject *sure_ask(const sure_host *host, PyObject *object, sure_attribute attribute);

/* scratch.c. Of a call that is taken, only the arena is set up. NULL if there is no memory. */
sure_python_call *sure_take_call(void);
void sure_return_call(sure_python_call *call);
void *sure_allocate_on_host(void *user, sure_device device, size_t bytes);
void sure_release_on_host(void *user, sure_device device, void *memory);

/* views.c */
sure_status sure_read_view(sure_python_call *call, const char *name, PyObject *object, bool writes,
                           sure_tensor *view);
/* The same for an input that must be on the CPU, where a CUDA tensor is copied. */
sure_status sure_read_host_view(sure_python_call *call, const char *name, PyObject *object,
                                sure_tensor *view);
/* A new reference, with `view->data` set; NULL with an exception. */
PyObject *sure_new_array(sure_python_call *call, sure_tensor *view);
sure_status sure_keep_alive(sure_python_call *call, PyObject *stolen);
/* "{name} is 2.5; expected an integer" */
sure_status sure_refuse_object(sure_python_call *call, const char *name, PyObject *object,
                               const char *expected);

/* arguments.c */
sure_status sure_read_arguments(sure_python_call *call, PyObject *const *arguments);

/* cuda.c. Sets up the context and `allocator` for call->gpu, or else sets call->off_cpu. */
sure_status sure_borrow_gpu(sure_python_call *call, sure_allocator *allocator);
PyObject *sure_python_why_unusable(PyObject *module, PyObject *arguments);
PyObject *sure_python_check_faults(PyObject *module, PyObject *arguments);

/* fork.c */
PyObject *sure_python_was_forked(PyObject *module, PyObject *unused);

/* call.c */
PyObject *sure_python_set_checked(PyObject *module, PyObject *checked);
/* `arguments` are the caller's names, then one for each parameter. */
PyObject *sure_call_operator(const sure_host *host, const sure_binding *binding,
                             PyObject *const *arguments);

#endif
