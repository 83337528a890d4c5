// A worker calls fdopen on the same descriptor for every job and never closes the stream.
// Leaks per job: one FILE and its buffer. It leaks no descriptor, because fdopen creates none.
// usage: reopened_stream leaky|fixed [JOBS]
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  int leaky = strcmp(argv[1], "leaky") == 0, jobs = argc > 2 ? atoi(argv[2]) : 400;
  int channel = open("/dev/null", O_WRONLY);
  for (int job = 0; job < jobs; job++) {
    FILE* writer = fdopen(leaky ? channel : dup(channel), "w");  // @blame
    fprintf(writer, "job %d done\n", job);
    fflush(writer);
    if (!leaky) fclose(writer);
    usleep(10000);
  }
  close(channel);
  return 0;
}
