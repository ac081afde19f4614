/* A fork-join thread pool on a mutex and two condition variables. */
#include "runtime/pool.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { WORKER_STACK = 4 << 20 };

struct sure_pool {
  pid_t owner; /* A forked child inherits the struct but not the threads. */
  pthread_mutex_t lock;
  pthread_cond_t wake, idle;
  void (*work)(void *);
  void *arg;
  int unclaimed, running, size;
  bool closing;
  pthread_t threads[SURE_MAX_THREADS];
};

static void *worker_main(void *arg) {
  struct sure_pool *pool = arg;
  pthread_mutex_lock(&pool->lock);
  while (!pool->closing) {
    if (pool->unclaimed == 0) {
      pthread_cond_wait(&pool->wake, &pool->lock);
      continue;
    }
    pool->unclaimed--;
    pool->running++;
    pthread_mutex_unlock(&pool->lock);
    pool->work(pool->arg);
    pthread_mutex_lock(&pool->lock);
    if (--pool->running == 0)
      pthread_cond_signal(&pool->idle);
  }
  pthread_mutex_unlock(&pool->lock);
  return NULL;
}

static struct sure_pool *create_pool(void) {
  struct sure_pool *pool = malloc(sizeof *pool);
  if (pool)
    *pool = (struct sure_pool){.owner = getpid(),
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .wake = PTHREAD_COND_INITIALIZER,
                               .idle = PTHREAD_COND_INITIALIZER};
  return pool;
}

static void grow(struct sure_pool *pool, int size) {
  pthread_attr_t attributes;
  if (pool->size >= size || pthread_attr_init(&attributes) != 0)
    return;
  pthread_attr_setstacksize(&attributes, WORKER_STACK);
  /* Workers inherit this mask, which leaves signals to the host's threads. */
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  while (pool->size < size &&
         pthread_create(&pool->threads[pool->size], &attributes, worker_main, pool) == 0)
    pool->size++;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
}

void sure_pool_launch(void *user, int threads, void (*work)(void *), void *arg) {
  sure_context *ctx = user;
  if (!ctx->pool || ctx->pool->owner != getpid()) {
    sure_pool_destroy(ctx->pool);
    ctx->pool = create_pool();
  }
  struct sure_pool *pool = ctx->pool;
  if (!pool) {
    work(arg);
    return;
  }
  pthread_mutex_lock(&pool->lock);
  pool->work = work;
  pool->arg = arg;
  pool->unclaimed = threads - 1;
  pthread_cond_broadcast(&pool->wake);
  pthread_mutex_unlock(&pool->lock);
  grow(pool, threads - 1);

  work(arg);

  pthread_mutex_lock(&pool->lock);
  pool->unclaimed = 0;
  while (pool->running > 0)
    pthread_cond_wait(&pool->idle, &pool->lock);
  pthread_mutex_unlock(&pool->lock);
}

void sure_pool_destroy(struct sure_pool *pool) {
  if (pool && pool->owner == getpid()) {
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->size; i++)
      pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->wake);
    pthread_cond_destroy(&pool->idle);
    pthread_mutex_destroy(&pool->lock);
  }
  free(pool);
}
