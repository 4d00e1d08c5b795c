// A Level Zero driver that hands each call, with the real function, to the test that loads it.
// FUNCTIONS is defined as `F(zeInit) F(zeDriverGet) ...`. All arguments are integers or pointers, at most twelve.
#define _GNU_SOURCE
#include <dlfcn.h>

#define EACH(type) type a, type b, type c, type d, type e, type f, type g, type h, type i, type j, type k, type l

int (*intercept)(const char *name, void *real, long arguments[12]);

#define F(name) \
  int name(EACH(long)) { return intercept(#name, dlsym(RTLD_NEXT, #name), (long[]){EACH()}); }

FUNCTIONS
