#include "cases.h"
#include <dlfcn.h>

CASE(a_library_is_unloaded_and_loaded_again) {
  for (int round = 0; round < 2; round++) {
    void *library = dlopen(getenv("PLUGIN"), RTLD_NOW);
    CHECK(library);
    auto count_calls = (int (*)())dlsym(library, "count_calls");
    EQUAL(count_calls(), 1);
    EQUAL(count_calls(), 2);
    OK(dlclose(library));
  }
}
