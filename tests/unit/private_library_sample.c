// A library for the private loader to map. Each NEEDS_ macro adds something that it must refuse.
static int first = 1, second = 2;
// Each of these takes a relative relocation.
int* const pointers[] = {&first, &second, &first, &second};

int sum(void) {
  int total = 0;
  for (int index = 0; index < 4; index++) total += *((int* const volatile*)pointers)[index];
  return total;
}

#ifdef NEEDS_DATA
extern int unknown_variable;
int read_unknown(void) { return unknown_variable; }
#endif

#ifdef NEEDS_THREAD_LOCAL
__attribute__((tls_model("initial-exec"))) _Thread_local int counter;
int count(void) { return ++counter; }
#endif
