// Prints its arguments from a thread. It has nothing to do with CUDA.
#include <pthread.h>
#include <stdio.h>

static void *print(void *arguments) {
  for (char **argument = arguments; *argument; argument++) printf("[%s]", *argument);
  return NULL;
}

int main(int count, char **arguments) {
  pthread_t thread;
  return pthread_create(&thread, NULL, print, arguments + 1) || pthread_join(thread, NULL);
}
