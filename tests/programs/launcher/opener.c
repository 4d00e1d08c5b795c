// Opens each library that it is given and prints whose it is, then how many copies of libcuda are loaded.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

int cuDriverGetVersion(int *version);

static void identify(int (*get_version)(int *)) {
  int version = 0;
  get_version(&version);
  puts(version > 0 ? "ours" : "decoy");
}

static int count_driver(struct dl_phdr_info *object, size_t size, void *count) {
  *(int *)count += strstr(object->dlpi_name, "/libcuda.so.") != NULL;
  return 0;
}

int main(int count, char **names) {
  identify(cuDriverGetVersion);
  for (int index = 1; index < count; index++) {
    void *library = dlopen(names[index], RTLD_NOW);
    if (!library) return puts(dlerror()), 1;
    identify(dlsym(library, strstr(names[index], "libcudart") ? "cudaDriverGetVersion" : "cuDriverGetVersion"));
  }
  int drivers = 0;
  dl_iterate_phdr(count_driver, &drivers);
  printf("%d\n", drivers);
}
