// Preloaded, it makes the disk under XDG_CACHE_HOME behave as DISK says: "full", "read-only", or "fatal", which
// kills the process in the middle of a write.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))
#define ROOM 100

static int is(const char *state, const char *path) {
  return strcmp(getenv("DISK"), state) == 0 && strstr(path, getenv("XDG_CACHE_HOME")) == path;
}

ssize_t write(int file, const void *bytes, size_t count) {
  char link[32], path[4096] = {0};
  sprintf(link, "/proc/self/fd/%d", file);
  if (readlink(link, path, sizeof path - 1) > 0 && (is("full", path) || is("fatal", path))) {
    size_t room = ROOM - lseek(file, 0, SEEK_CUR);
    if (room == 0 && is("fatal", path)) raise(SIGKILL);
    if (room == 0) return errno = ENOSPC, -1;
    if (count > room) count = room;
  }
  return REAL(write)(file, bytes, count);
}

int open64(const char *path, int flags, ...) {
  if ((flags & O_ACCMODE) != O_RDONLY && is("read-only", path)) return errno = EROFS, -1;
  return REAL(open64)(path, flags, 0600);
}

int mkdir(const char *path, mode_t mode) {
  return is("read-only", path) ? (errno = EROFS, -1) : REAL(mkdir)(path, mode);
}
