// The types that CUDA's OpenGL functions take, so that generating needs no graphics headers.
#pragma once
typedef unsigned int GLenum;
typedef unsigned int GLuint;
