// A library whose resources no other hook sees, as those of a GPU's driver. It never reuses one.
#include <stddef.h>

static long widgets[1000];
static size_t made;

void* widget_new(size_t bytes) { return bytes == 0 ? NULL : &widgets[made++]; }
void widget_free(void* widget) { *(long*)widget = -1; }
