/* The default launcher: pthreads that belong to one context and start on first use. */
#ifndef SURE_RUNTIME_POOL_H
#define SURE_RUNTIME_POOL_H

#include "runtime/context.h"

/* A sure_launcher whose `user` is the context. If threads cannot be had, fewer do the work. */
void sure_pool_launch(void *user, int threads, void (*work)(void *), void *arg);

void sure_pool_destroy(struct sure_pool *pool);

#endif
