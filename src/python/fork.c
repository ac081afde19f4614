/* Whether this process is a forked child, even if the fork came before this library was loaded. */
#include "python/extension.h"

#include <pthread.h>

#ifdef __GLIBC__

/* While a pthread_once() routine runs, glibc keeps 1 in the control word, plus 4 for each fork
 * since the last exec. That is how it notices a routine that a fork cut short. This needs nothing
 * from the kernel. It is no documented interface, so tests/core/test_forks.py checks it. */
static _Thread_local pthread_once_t control;
static _Thread_local bool forked;

static void read_control(void) { forked = __atomic_load_n(&control, __ATOMIC_RELAXED) != 1; }

PyObject *sure_python_was_forked(PyObject *module, PyObject *unused) {
  (void)module, (void)unused;
  control = PTHREAD_ONCE_INIT;
  pthread_once(&control, read_control);
  return PyBool_FromLong(forked);
}

#else

PyObject *sure_python_was_forked(PyObject *module, PyObject *unused) {
  (void)module, (void)unused;
  return Py_NewRef(Py_None);
}

#endif
