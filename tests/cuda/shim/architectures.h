#define SURE_ARCHITECTURES "sm_90 and later GPUs" /* For messages. */
