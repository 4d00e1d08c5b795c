#include <cassert>
#include <new>

#include "library.h"

struct Square : Shape {
  __device__ explicit Square(int side) : Shape(side) {}
  __device__ const char *name() const override { return "square"; }
  __device__ int area() const override { return side * side; }
};

struct Triangle : Shape {
  __device__ explicit Triangle(int side) : Shape(side) {}
  __device__ const char *name() const override { return "triangle"; }
  __device__ int area() const override { return side * side / 2; }
};

__device__ Shape *make_shape(void *memory, int index) {
  if (index % 2) return new (memory) Triangle(index + 3);
  return new (memory) Square(index + 3);
}

static __device__ int twice(int value) { return 2 * value; }
static __device__ int plus_one(int value) { return value + 1; }

__device__ Operation operations[2] = {{"twice", twice}, {"plus one", plus_one}};
__constant__ int in_constant = 13;

__device__ int branches(int depth) { return tree(depth - 1) + tree(depth - 1); }

__device__ Record advance(Record record, int by) {
  record.letter += by;
  record.number += record.spare[by];
  return record;
}

__device__ int follow(const int *const *pointers, int index) { return *pointers[index]; }

__device__ void check(int value) { assert(value < 3); }
