// A Level Zero driver that watches, and disturbs, the one that it is linked to. tests/tests/driver/spy.rs controls it.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct {
  atomic_int builds, emulated_builds, loads, building, arguments;
  atomic_int stall_milliseconds, fail_builds, hide_kernels, destructors;
} spy;

// The start of ze_module_desc_t.
struct module_description {
  int type;
  const void *next;
  enum { SPIRV, NATIVE } format;
  size_t size;
  const void *code;
  const char *flags;
};

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))
#define MODULE_BUILD_FAILURE 0x70000004

// Like the destructor of a static that a compiler makes on first use.
static void destroy_compiler(void) {
  if (spy.building) abort();
}

int zeModuleCreate(void *context, void *device, const struct module_description *description, void **module, void **log) {
  if (description->format == NATIVE) {
    spy.loads++;
    return REAL(zeModuleCreate)(context, device, description, module, log);
  }
  for (; spy.destructors > 0; spy.destructors--) atexit(destroy_compiler);
  spy.building++;
  for (; spy.stall_milliseconds > 0; spy.stall_milliseconds--) usleep(1000);
  int result = spy.fail_builds ? MODULE_BUILD_FAILURE : REAL(zeModuleCreate)(context, device, description, module, log);
  spy.emulated_builds += strstr(description->flags, "-ze-fp64-gen-emu") != NULL;
  spy.builds++;
  spy.building--;
  return result;
}

int zeModuleGetKernelNames(void *module, unsigned *count, const char **names) {
  if (!spy.hide_kernels) return REAL(zeModuleGetKernelNames)(module, count, names);
  *count = 0;
  return 0;
}

int zeKernelSetArgumentValue(void *kernel, unsigned index, size_t size, const void *value) {
  spy.arguments = index + 1;
  return REAL(zeKernelSetArgumentValue)(kernel, index, size, value);
}
