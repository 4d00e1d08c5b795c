// Opens each library that it is given, starts it if it can be started, and prints the file that it got.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>

int main(int count, char **names) {
  for (int index = 1; index < count; index++) {
    struct link_map *library = dlopen(names[index], RTLD_NOW);
    if (!library) return puts(dlerror()), 1;
    int (*start)(void) = dlsym(library, "start");
    if (start && start() == 0) return 2;
    puts(library->l_name);
  }
}
