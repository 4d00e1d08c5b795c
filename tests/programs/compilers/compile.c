// Has NVRTC and nvJitLink make three cubins, and writes them into the current folder.
// With RELEASE defined it is linked with those libraries; otherwise it opens the two that its arguments name.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef RELEASE
#define JOIN(name, release) __##name##_##release
#define VERSIONED(name, release) JOIN(name, release)
#define LINKED(symbol, ...) ({ extern int symbol(); check(symbol(__VA_ARGS__), #symbol); })
#define EXPANDED(...) LINKED(__VA_ARGS__)
#define NVRTC(name, ...) LINKED(name, __VA_ARGS__)
#define JITLINK(name, ...) EXPANDED(VERSIONED(name, RELEASE), __VA_ARGS__)
#else
static void *nvrtc, *jitlink;
#define NVRTC(name, ...) check(((int (*)())dlsym(nvrtc, #name))(__VA_ARGS__), #name)
#define JITLINK(name, ...) check(((int (*)())dlsym(jitlink, #name))(__VA_ARGS__), #name)
#endif

enum { INPUT_PTX = 2, INPUT_LTOIR = 3 };

#define KERNEL "extern \"C\" __global__ void ask(int *out) { *out = answer(*out); }"
#define FUNCTION "extern \"C\" __device__ int answer(int x) { return 6 * x; }"
#define DECLARATION "extern \"C\" __device__ int answer(int);"

static const char function_ptx[] = ".version 8.0\n.target sm_80\n.address_size 64\n"
                                   ".visible .func (.param .u32 y) answer(.param .u32 x) {\n.reg .u32 %r;\n"
                                   "ld.param.u32 %r, [x];\nmul.lo.u32 %r, %r, 6;\nst.param.u32 [y], %r;\nret;\n}\n";

static char image[1 << 20];
static size_t size;

static void check(int status, const char *call) {
  if (status) exit(fprintf(stderr, "%s returned %d\n", call, status));
}

static void save(const char *name) {
  FILE *file = fopen(name, "wb");
  check(!file || fwrite(image, 1, size, file) != size || fclose(file), name);
}

static void *compile(const char *source, const char *option) {
  const char *options[] = {"-arch=sm_80", option};
  void *program;
  NVRTC(nvrtcCreateProgram, &program, source, "source.cu", 0, NULL, NULL);
  NVRTC(nvrtcCompileProgram, program, option ? 2 : 1, options);
  NVRTC(nvrtcGetProgramLogSize, program, &size);
  check(size > 1, "a compilation with warnings");
  return program;
}

static void complete(void *linker, const char *name) {
  JITLINK(nvJitLinkComplete, linker);
  JITLINK(nvJitLinkGetLinkedCubinSize, linker, &size);
  JITLINK(nvJitLinkGetLinkedCubin, linker, image);
  save(name);
}

int main(int count, char **arguments) {
#ifndef RELEASE
  // As Python's wheels do: first see whether it is there, then load it, and later ask for it again.
  check(dlopen(arguments[1], RTLD_NOW | RTLD_NOLOAD) != NULL, "a probe");
  nvrtc = dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL), jitlink = dlopen(arguments[2], RTLD_LAZY);
  check(!nvrtc || !jitlink || dlopen(arguments[1], RTLD_NOW) != nvrtc, "dlopen");
#endif
  void *program = compile(FUNCTION KERNEL, NULL), *linker;
  NVRTC(nvrtcGetCUBINSize, program, &size);
  NVRTC(nvrtcGetCUBIN, program, image);
  save("compiled.cubin");

  const char *options[] = {"-arch=sm_80", "-lto"};
  JITLINK(nvJitLinkCreate, &linker, 1, options);
  program = compile(DECLARATION KERNEL, "-rdc=true");
  NVRTC(nvrtcGetPTXSize, program, &size);
  NVRTC(nvrtcGetPTX, program, image);
  JITLINK(nvJitLinkAddData, linker, INPUT_PTX, image, size, "kernel");
  JITLINK(nvJitLinkAddData, linker, INPUT_PTX, function_ptx, sizeof function_ptx, "function");
  complete(linker, "linked.cubin");

  JITLINK(nvJitLinkCreate, &linker, 2, options);
  for (int part = 0; part < 2; part++) {
    program = compile(part ? FUNCTION : DECLARATION KERNEL, "-dlto");
    NVRTC(nvrtcGetLTOIRSize, program, &size);
    NVRTC(nvrtcGetLTOIR, program, image);
    JITLINK(nvJitLinkAddData, linker, INPUT_LTOIR, image, size, part ? "function" : "kernel");
  }
  complete(linker, "optimised.cubin");
}
