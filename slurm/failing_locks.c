/* Preloaded, this makes every lock on the test cluster's shared disk fail with the error in LOCK_ERRNO.
   The mount cannot do that itself: FUSE passes on no error above 511, and Cray's is 524. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/vfs.h>

static int fails(int file) {
  struct statfs disk;
  const char *number = getenv("LOCK_ERRNO");
  if (!number || fstatfs(file, &disk) || disk.f_type != FUSE_SUPER_MAGIC) return 0;
  errno = atoi(number);
  return 1;
}

int flock(int file, int operation) {
  int (*real)(int, int) = dlsym(RTLD_NEXT, "flock");
  return fails(file) ? -1 : real(file, operation);
}

int fcntl64(int file, int command, ...) {
  int (*real)(int, int, ...) = dlsym(RTLD_NEXT, "fcntl64");
  va_list rest;
  va_start(rest, command);
  void *argument = va_arg(rest, void *);
  va_end(rest);
  int locks = command == F_SETLK || command == F_SETLKW || command == F_OFD_SETLK || command == F_OFD_SETLKW;
  return locks && fails(file) ? -1 : real(file, command, argument);
}

int fcntl(int file, int command, ...) __attribute__((alias("fcntl64")));
