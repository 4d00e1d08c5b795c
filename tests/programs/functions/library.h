struct Shape {
  int side;
  __device__ explicit Shape(int side) : side(side) {}
  __device__ virtual const char *name() const = 0;
  __device__ virtual int area() const = 0;
};

struct Record {
  char letter;
  double number;
  short spare[5];
};

struct Operation {
  const char *name;
  int (*apply)(int);
};

extern __device__ Operation operations[2];
extern __constant__ int in_constant;

// Builds a square or a triangle in the caller's memory.
__device__ Shape *make_shape(void *memory, int index);
// Mutually recursive, across the two files.
__device__ int tree(int depth);
__device__ int branches(int depth);
__device__ Record advance(Record record, int by);
__device__ int follow(const int *const *pointers, int index);
__device__ void check(int value);
