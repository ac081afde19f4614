/* Message passing without a tensor of edges by channels. */
#ifndef SUREOPS_MESSAGES_H
#define SUREOPS_MESSAGES_H

#include "sureops/core.h"

#endif
