// This preloaded library makes every folder act like one on NFS with `nolock`, seen from a node of
// its own: there is no O_TMPFILE, and no other process sees a lock.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>

int flock(int descriptor, int operation) {
  return 0;
}

int open(const char* path, int flags, ...) {
  if ((flags & O_TMPFILE) == O_TMPFILE) {
    errno = EOPNOTSUPP;
    return -1;
  }
  va_list arguments;
  va_start(arguments, flags);
  const int mode = (flags & O_CREAT) != 0 ? va_arg(arguments, int) : 0;
  va_end(arguments);
  return ((__typeof__(&open))dlsym(RTLD_NEXT, "open"))(path, flags, mode);
}
