#include "cases.h"

int main(int, char **arguments) {
  cases().at(arguments[1])();
  puts("passed");
}
