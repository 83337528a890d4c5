// A plugin that is linked to the widget library.
#include <stddef.h>

void* widget_new(size_t bytes);
void widget_free(void* widget);

int use_widgets(void) {
  widget_free(widget_new(500));
  return widget_new(3000) != NULL;  // @linked
}
