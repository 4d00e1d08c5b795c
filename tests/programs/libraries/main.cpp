#include "../runtime/main.cpp"
